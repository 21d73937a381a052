#pragma once

#include <cstdint>
#include <string_view>

namespace millrace {

enum class StatementEffect : uint8_t {
  kDefinition,  // The statement changes only the session's catalog or settings.
  kReport,      // SHOW, DESCRIBE, EXPLAIN.
  kQuery,
  kJob,  // The statement starts or stops a job.
};

// From the syntax alone. Text that does not parse counts as a definition, since to run it only gives the error.
StatementEffect EffectOf(std::string_view sql);

}  // namespace millrace
