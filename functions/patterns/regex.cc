#include "functions/patterns/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include "core/error.h"
#include "core/text/utf8.h"
#include "functions/patterns/regex_syntax.h"

namespace millrace::functions {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Bounds the memory of a search. PCRE2 bounds its steps by itself.
pcre2_match_context* ThreadLimits() {
  struct Limits {
    Limits() {
      pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
      pcre2_set_heap_limit(context.get(), kBytes / 1024);
    }
    enum { kBytes = 32 << 20 };
    Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(32 << 10, kBytes, nullptr), pcre2_jit_stack_free};
    Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  };
  thread_local Limits limits;
  return limits.context.get();
}

std::string Explain(int code) {
  PCRE2_UCHAR message[160];
  pcre2_get_error_message(code, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

}  // namespace

struct Regex::Compiled {
  std::string pattern;
  Owned<pcre2_code> code;
  Owned<pcre2_match_data> match{pcre2_match_data_create_from_pattern(code.get(), nullptr), pcre2_match_data_free};
  // The machine code cannot be had where memory may not be executed.
  bool native = pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE) == 0;
};

Regex::Regex(std::string_view pattern) {
  const std::optional<std::string> translated = TranslateJavaRegex(pattern);
  if (!translated) return;
  int error = 0;
  size_t where = 0;
  pcre2_code* const code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated->c_str()), translated->size(),
                                         PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &error, &where, nullptr);
  if (code == nullptr) {
    throw Error(Fault::kUnsupported,
                fmt::format("the regular expression '{}' is not supported: {}", Sample(pattern), Explain(error)));
  }
  compiled_.reset(new Compiled{std::string(pattern), {code, pcre2_code_free}});
  offsets_ = pcre2_get_ovector_pointer(compiled_->match.get());
}

Regex::Regex(Regex&&) noexcept = default;
Regex::~Regex() = default;

bool Regex::HasGroup(int64_t index) const {
  return index >= 0 && index < pcre2_get_ovector_count(compiled_->match.get());
}

bool Regex::Find(std::string_view text, size_t from) const {
  const auto subject = reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
  const int result = (compiled_->native ? pcre2_jit_match : pcre2_match)(
      compiled_->code.get(), subject, text.size(), from, 0, compiled_->match.get(), ThreadLimits());
  if (result >= 0 || result == PCRE2_ERROR_NOMATCH) return result >= 0;
  throw Error(Fault::kData,
              fmt::format("the regular expression '{}' gave up on '{}': {}", Sample(compiled_->pattern), Sample(text),
                          Explain(result)),
              "avoid a repetition inside a repetition, or make the inner one possessive, as in (a++)*");
}

bool Regex::FindNext(std::string_view text) const {
  size_t from = end();
  if (begin() == from) {
    if (from == text.size()) return false;
    utf8::Decode(text, from);
  }
  return Find(text, from);
}

std::optional<std::string_view> Regex::Group(std::string_view text, size_t index) const {
  if (offsets_[2 * index] == PCRE2_UNSET) return std::nullopt;
  return text.substr(offsets_[2 * index], offsets_[2 * index + 1] - offsets_[2 * index]);
}

}  // namespace millrace::functions
