#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "io/code_store.h"

namespace millrace {

// The jars and Python files that a client sends to its session, piece by piece and one at a time. Safe from any thread.
class CodeUploads {
 public:
  // Returns how many bytes of the file the job manager has. That is all of them at once if it held the file already, so
  // a client begins with an empty piece.
  uint64_t Receive(const std::string& digest, uint64_t size, uint64_t offset, std::string_view piece);
  // Takes a line for each file, with its digest, a space and its name. Throws if one has not been received.
  std::vector<CodeFile> Resolve(std::string_view listing);

 private:
  void Keep(std::shared_ptr<const StoredCode> code);

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const StoredCode>, std::less<>> received_;
  uint64_t received_bytes_ = 0;
  std::optional<StoredCode::Writer> writer_;
};

}  // namespace millrace
