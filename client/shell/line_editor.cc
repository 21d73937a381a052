#include "client/shell/line_editor.h"

#include <histedit.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <filesystem>

#include "client/commands/process.h"
#include "client/output/cells.h"
#include "client/shell/terminal.h"
#include "core/error.h"
#include "core/process/installation.h"
#include "core/text/utf8.h"
#include "planner/completion.h"
#include "planner/diagnostics.h"

namespace millrace {
namespace {

constexpr int kHistoryEntries = 1000;
constexpr int kIdleMillis = 200;
constexpr size_t kMostListed = 120;

using HistoryPtr = std::unique_ptr<History, decltype(&history_end)>;

HistoryPtr LoadHistory(const std::string& path) {
  HistoryPtr entries(history_init(), history_end);
  HistEvent event;
  history(entries.get(), &event, H_SETSIZE, kHistoryEntries);
  history(entries.get(), &event, H_SETUNIQUE, 1);
  history(entries.get(), &event, H_LOAD, path.c_str());
  return entries;
}

bool IsInputWaiting(int millis) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, millis) > 0;
}

std::string CommonStart(const std::vector<std::string>& words) {
  std::string common = words[0];
  for (const std::string& word : words) {
    size_t length = std::ranges::mismatch(common, word).in1 - common.begin();
    while (length > 0 && utf8::IsContinuation(common[length])) --length;
    common.resize(length);
  }
  return common;
}

std::string InColumns(std::vector<std::string> words) {
  if (words.size() > kMostListed) {
    words.resize(kMostListed);
    words.emplace_back("...");
  }
  size_t width = 0;
  for (std::string& word : words) width = std::max(width, WidthOf(word = Sample(word)) + 2);
  const size_t across = std::max<size_t>(1, MeasureTerminal().columns / width);
  std::string text = "\n";
  for (size_t i = 0; i < words.size(); ++i) {
    const bool ends_line = (i + 1) % across == 0 || i + 1 == words.size();
    text += words[i] + (ends_line ? "\n" : std::string(width - WidthOf(words[i]), ' '));
  }
  return text;
}

}  // namespace

class LineEditor::Impl {
 public:
  Impl(std::string history_path, Hooks hooks) : history_path_(std::move(history_path)), hooks_(std::move(hooks)) {
    std::setlocale(LC_CTYPE, "C.UTF-8");  // Statements are UTF-8 whatever the user's locale is.
    history_ = LoadHistory(history_path_);
    editor_ = el_init("millrace", stdin, stdout, stderr);
    if (editor_ == nullptr) throw Error(Fault::kEnvironment, "cannot use this terminal");
    el_set(editor_, EL_CLIENTDATA, this);
    el_set(editor_, EL_EDITOR, "emacs");
    el_set(editor_, EL_HIST, history, history_.get());
    el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return Of(editor).prompt_.c_str(); });
    el_set(editor_, EL_GETCFN, +[](EditLine* editor, wchar_t* key) { return Of(editor).ReadKey(*key); });
    el_set(
        editor_, EL_ADDFN, "complete", "Complete a word", +[](EditLine* editor, int) { return Of(editor).Complete(); });
    el_set(editor_, EL_BIND, "^I", "complete", nullptr);
    el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_set(editor_, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
    el_source(editor_, nullptr);
  }
  Impl(const Impl&) = delete;
  ~Impl() { el_end(editor_); }

  std::optional<std::string> Read(std::string prompt) {
    prompt_ = std::move(prompt);
    int count = 0;
    const char* line = el_gets(editor_, &count);
    return line != nullptr && count > 0 ? std::optional<std::string>(line) : std::nullopt;
  }

  void Remember(const std::string& entry) {
    HistEvent event;
    history(history_.get(), &event, H_ENTER, entry.c_str());
    if (history_path_.empty()) return;
    // The history file is read again, since another shell may have added to it. Failing to write it is no error.
    std::error_code ignored;
    std::filesystem::create_directories(std::filesystem::path(history_path_).parent_path(), ignored);
    const HistoryPtr kept = LoadHistory(history_path_);
    history(kept.get(), &event, H_ENTER, planner::MaskSecrets(entry).c_str());
    history(kept.get(), &event, H_SAVE, history_path_.c_str());
  }

 private:
  static Impl& Of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *static_cast<Impl*>(self);
  }

  // Returns 1 for a key, 0 at the end of input and -1 for a signal.
  int ReadKey(wchar_t& key) {
    for (std::mbstate_t state{}; StopSignal() == 0;) {
      if (!IsInputWaiting(kIdleMillis)) {
        FollowTerminal();
        hooks_.idle();
        continue;
      }
      char byte = 0;
      if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) != 1) return 0;
      const size_t taken = std::mbrtowc(&key, &byte, 1, &state);
      if (taken <= 1) return 1;
      if (taken == static_cast<size_t>(-1)) state = {};
    }
    return -1;
  }

  // The terminal may be resized, and after Ctrl-Z it comes back in the mode that the user's shell has left.
  void FollowTerminal() {
    if (const TerminalSize size = MeasureTerminal(); std::exchange(size_, size) != size) el_resize(editor_);
    if (termios mode{}; tcgetattr(STDIN_FILENO, &mode) != 0 || (mode.c_lflag & ICANON) == 0) return;
    el_set(editor_, EL_PREP_TERM, 0);
    el_set(editor_, EL_PREP_TERM, 1);
    el_set(editor_, EL_REFRESH);
  }

  unsigned char Complete() {
    const LineInfo& info = *el_line(editor_);
    const std::string line(info.buffer, info.lastchar);
    const size_t cursor = info.cursor - info.buffer;
    // More input right behind a tab means that it was pasted.
    if (IsInputWaiting(0)) return el_insertstr(editor_, " ") == 0 ? CC_REFRESH : CC_ERROR;
    const std::vector<std::string> words = hooks_.complete(line, cursor);
    if (words.empty()) return CC_ERROR;
    const size_t start = planner::StartOfWord(line, cursor);
    const std::string common = CommonStart(words);
    if (words.size() > 1 && common.size() <= cursor - start) {
      std::fputs(InColumns(words).c_str(), stdout);
      return CC_REDISPLAY;
    }
    el_deletestr(editor_, static_cast<int>(utf8::CountCodePoints(line.substr(start, cursor - start))));
    return el_insertstr(editor_, common.c_str()) == 0 ? CC_REFRESH : CC_ERROR;
  }

  const std::string history_path_;
  const Hooks hooks_;
  HistoryPtr history_{nullptr, history_end};
  EditLine* editor_ = nullptr;
  std::string prompt_;
  TerminalSize size_ = MeasureTerminal();
};

// The bundled ncurses cannot read the machine's descriptions of terminals, whose folders have other names than it
// expects. Editing needs only ANSI's sequences, so the packages' description of xterm stands for every real terminal.
void LineEditor::PrepareEnvironment() {
  const char* const terminal = std::getenv("TERM");
  const bool is_dumb = terminal == nullptr || std::string_view(terminal) == "dumb";
  setenv("TERM", is_dumb ? "dumb" : "xterm", /*overwrite=*/1);
  setenv("TERMINFO", (PrivateLibraryFolder() + "/terminfo").c_str(), /*overwrite=*/1);
}

LineEditor::LineEditor(std::string history_path, Hooks hooks)
    : impl_(std::make_unique<Impl>(std::move(history_path), std::move(hooks))) {}

LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::Read(std::string prompt) { return impl_->Read(std::move(prompt)); }

void LineEditor::Remember(const std::string& entry) { impl_->Remember(entry); }

}  // namespace millrace
