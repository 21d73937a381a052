#include "core/process/process_usage.h"

#include <unistd.h>

#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace millrace {

ProcessUsage ReadProcessUsage() {
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  // The second field is the program's name in brackets, which may hold anything. proc(5) numbers the fields from 1.
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
  const auto field = [&](size_t number) { return number - 3 < fields.size() ? std::stoll(fields[number - 3]) : 0; };
  return {.resident_bytes = static_cast<uint64_t>(field(24) * sysconf(_SC_PAGESIZE)),
          .cpu_time = Millis((field(14) + field(15)) * 1000 / sysconf(_SC_CLK_TCK)),
          .threads = static_cast<uint32_t>(field(20))};
}

}  // namespace millrace
