#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/format.h"
#include "core/data/change_batch.h"

namespace millrace::connectors::elasticsearch {

// What a bulk request does to one document.
struct Change {
  std::string index;
  std::string id;             // Empty if the server is to choose one.
  std::string document;       // As JSON.
  bool deletes = false;       // The last change took the row away.
  bool drops_stored = false;  // The row has been deleted, so no field of the stored document may stay.
};

struct Action : Change {
  // What it was before each change that has been folded into it, for the case that the last document is dropped as bad.
  std::vector<Change> earlier;
  bool awaits_new_row = false;  // The last change was the old row of an update.
};

// How a row updates a stored document. As in Flink, the fields that the table does not have are kept.
struct UpdateStyle {
  static UpdateStyle Of(const Format& format);

  // A server merges objects at every depth, which would keep the keys that a map has lost. So the columns of a table
  // with a map are assigned whole, by a script.
  bool assigns_columns = false;
  bool omits_nulls = false;  // A NULL leaves the stored value as it is.
};

// Appends the action's lines to the body of a request.
void AppendAction(const Action& action, UpdateStyle style, Buffer& out);

// The changes for one request. Those of one document are folded into one action, so the actions can be carried out or
// retried in any order:
//   +I(1, a) +I(2, b) +U(1, c) -D(2)   gives   update(1, c) delete(2)
class Bulk {
 public:
  Bulk(UpdateStyle style, bool keeps_earlier) : style_(style), keeps_earlier_(keeps_earlier) {}

  size_t size() const { return actions_.size(); }
  // About the size of the request.
  size_t bytes() const { return bytes_; }

  // `document` counts only for a change that is no retraction.
  void Add(RowKind kind, std::string index, std::string id, std::string_view document);
  // Leaves the bulk empty.
  std::vector<Action> Take();

 private:
  Action& ActionFor(std::string index, std::string id);

  const UpdateStyle style_;
  const bool keeps_earlier_;
  std::vector<Action> actions_;
  absl::flat_hash_map<std::pair<std::string, std::string>, size_t> positions_;  // By index and id.
  size_t bytes_ = 0;
};

}  // namespace millrace::connectors::elasticsearch
