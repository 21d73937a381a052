#include "core/check.h"

#include <fmt/format.h>

#include <filesystem>

#include "core/error.h"

namespace millrace {

void FailCheck(std::string_view condition, std::string_view message, const std::source_location& place) {
  const std::string file = std::filesystem::path(place.file_name()).filename();
  throw Error(Fault::kInternal, fmt::format("{} ({}:{}: {})", message, file, place.line(), condition),
              "this is a bug in Millrace; please report it with the statement");
}

}  // namespace millrace
