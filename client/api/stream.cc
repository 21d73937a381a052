#include "include/millrace/stream.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "functions/display.h"
#include "functions/user/arrow_bridge.h"

namespace millrace::inline v1::detail {
namespace {

[[noreturn]] void ThrowUnwritable(const std::string& path, int cause) {
  if (cause == EEXIST)
    throw TableException(fmt::format("the file {} exists already: WriteMode::kOverwrite replaces it", path));
  throw TableException(fmt::format("cannot write to {}: {}", path, std::generic_category().message(cause)));
}

}  // namespace

std::string ScalarText(const ArrowType& type, ArrayBuilder& value) {
  const Type sql_type = functions::ImportType(type);
  return std::string(Display(functions::ImportColumn(value, sql_type), sql_type, {})->GetBytes(0));
}

const TableResult& LazyResult::Start() {
  if (result_) return *result_;
  TableResult result = table_.Execute();
  if (append_only_ && result.Updates()) {
    throw TableException(
        "the table updates its rows, so it is no append stream: use ToRetractStream or ToChangelogStream");
  }
  return result_.emplace(std::move(result));
}

// A file that exists is refused before any input is consumed, and is replaced only once the query has started.
void LazyResult::WriteLines(const std::optional<std::string>& path, WriteMode mode,
                            const std::function<void(const Row&, std::string&)>& format) {
  const bool overwrites = mode == WriteMode::kOverwrite;
  if (path && !overwrites && access(path->c_str(), F_OK) == 0) ThrowUnwritable(*path, EEXIST);
  const TableResult& result = Start();
  const std::unique_ptr<FILE, int (*)(FILE*)> file(path ? std::fopen(path->c_str(), overwrites ? "we" : "wxe") : stdout,
                                                   path ? std::fclose : std::fflush);
  if (!file) ThrowUnwritable(*path, errno);
  std::string text;
  for (std::vector<Row> rows; !(rows = result.NextRows()).empty(); text.clear()) {
    for (const Row& row : rows) format(row, text);
    if (std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() || std::fflush(file.get()) != 0) {
      ThrowUnwritable(path.value_or("standard output"), errno);
    }
  }
}

}  // namespace millrace::inline v1::detail
