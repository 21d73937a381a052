#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace millrace {

// Whose fault an error is. Only a transient one is worth a restart. The numbers travel between processes.
enum class Fault : uint8_t {
  kInternal = 0,     // A bug in Millrace.
  kQuery = 1,        // SQL, an option or a setting that Flink would reject too.
  kUnsupported = 2,  // Valid Flink SQL that Millrace lacks.
  kData = 3,         // A record or value that fails in the same way on every attempt.
  kEnvironment = 4,  // Something that a person must put right: a missing topic, a damaged file.
  kTransient = 5,    // A lost worker, connection or write.
};

// Byte offsets into the text of one statement.
struct SourceSpan {
  uint32_t begin = 0;
  uint32_t end = 0;
};

enum class ErrorCode : uint8_t;  // See core/error_codes.h.

struct ErrorDetails {
  Fault fault = Fault::kInternal;
  std::optional<SourceSpan> where;
  std::string message;  // The cause, in lower case and without a full stop.
  std::string hint;     // What to try. May be empty.
  ErrorCode code{};
  std::string subject;  // What the code is about.
  std::string table;    // The table whose options or columns are at fault, if one is.
};

class Error : public std::exception {
 public:
  explicit Error(ErrorDetails details) : details_(std::move(details)) {}
  Error(Fault fault, std::string message, std::string hint = {});

  const char* what() const noexcept override { return details_.message.c_str(); }
  const ErrorDetails& details() const { return details_; }
  Fault fault() const { return details_.fault; }

  // Copies that say more. A place that is known already is kept, since it is the more exact one.
  Error At(SourceSpan where) const;
  Error About(ErrorCode code, std::string subject = {}) const;
  Error Within(std::string_view context) const;  // The message becomes "context: message".

 private:
  ErrorDetails details_;
};

// The exception being handled, as an Error. Call it only inside a catch block.
Error CurrentError();

// The message, and the hint on a line of its own.
std::string Describe(const Error& error);

// "did you mean 'x'?" for the candidate nearest to a misspelt name, or "" if none is near.
std::string SuggestName(std::string_view name, std::span<const std::string> candidates);

// The start of a user's data, safe for a message: control characters and stray bytes become \xNN.
std::string Sample(std::string_view data, size_t max_bytes = 120);

}  // namespace millrace
