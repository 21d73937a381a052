#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

// The rows of one key in a changelog that a job has written, in which an update is a delete and a create. Two subtasks
// of that job may have sent those, so they come in either order, and the key shows its newest row that is not deleted:
//   c(a) c(b) d(a)  gives  b          c(b) c(a) d(a)  gives  b
// A create that repeats counts once, so the first delete removes its row. The row is remembered until it has had as
// many deletes as creates, and the last to be deleted for longer, so that none is taken for the delete of another row:
//   c(a) c(a) d(a) c(b) d(a)  gives  b          c(a) c(b) d(a) d(a)  gives  b
// A whole row that was never created has been computed anew for its delete, as NOW() is, and stands for the oldest. But
// after a create has repeated, the writer is replaying, and that delete is a repeat too:
//   c(a) d(x)  gives nothing                    d(a) c(b) c(b) d(a)  gives  b
// It refers to all the bytes that it is given.
class WrittenRows {
 public:
  struct Row {
    uint64_t content = 0;                    // The kContentMark of its events.
    uint64_t creates = 0;                    // Less its deletes.
    std::optional<std::string_view> values;  // Absent once it is deleted.
  };

  // Takes what Serialize gave, or no bytes.
  explicit WrittenRows(std::string_view bytes);
  std::string Serialize() const;

  void Create(uint64_t content, std::string_view values);
  // Returns false, and does nothing, if the delete is one of the whole key.
  bool Delete(uint64_t content);

  std::optional<std::string_view> Shown() const;
  bool AwaitsDeletes() const;
  absl::InlinedVector<Row, 2>& rows() { return rows_; }

 private:
  absl::InlinedVector<Row, 2> rows_;  // The oldest first.
};

}  // namespace millrace
