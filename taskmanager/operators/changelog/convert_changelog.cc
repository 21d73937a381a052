// TO_CHANGELOG and FROM_CHANGELOG, which move the kind of each change into a column and back.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "proto/operators/changelog.pb.h"
#include "taskmanager/operators/factory.h"

namespace millrace {
namespace {

class ToChangelog final : public Operator {
 public:
  explicit ToChangelog(const pb::ToChangelogSpec& spec) {
    for (const pb::ChangeCode& code : spec.codes()) codes_.at(code.kind()) = code.code();
  }

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    Column codes(Type::String());
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      const std::optional<std::string>& code = codes_[static_cast<size_t>(batch.kind(row))];
      if (!code) continue;
      codes.AppendBytes(*code);
      kept.push_back(row);
    }
    ChangeBatch inserts = kept.size() == batch.rows ? batch : batch.Gather(kept);
    inserts.kinds.clear();
    inserts.columns.insert(inserts.columns.begin(), Share(std::move(codes)));
    out.Emit(inserts);
  }

 private:
  std::array<std::optional<std::string>, 4> codes_;  // For each RowKind.
};

class FromChangelog final : public Operator {
 public:
  FromChangelog(const pb::FromChangelogSpec& spec, const OperatorContext& context)
      : spec_(spec), column_name_(context.input_columns[0][spec.code_column()].name) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    const Column& codes = *batch.columns[spec_.code_column()];
    ChangeBatch changes = batch;
    changes.kinds.resize(batch.rows);
    for (size_t row = 0; row < batch.rows; ++row) changes.kinds[row] = KindOf(codes, row);
    changes.columns.erase(changes.columns.begin() + spec_.code_column());
    out.Emit(changes);
  }

 private:
  RowKind KindOf(const Column& codes, size_t row) const {
    if (codes.IsNull(row)) RejectCode("NULL");
    for (const pb::ChangeCode& known : spec_.codes()) {
      if (known.code() == codes.GetBytes(row)) return static_cast<RowKind>(known.kind());
    }
    RejectCode(QuoteString(Sample(codes.GetBytes(row))));
  }

  [[noreturn]] void RejectCode(std::string_view code) const {
    std::string known;
    for (const pb::ChangeCode& each : spec_.codes()) known += (known.empty() ? "" : ", ") + QuoteString(each.code());
    throw Error(Fault::kData,
                fmt::format("FROM_CHANGELOG found {} in the column '{}', and knows only {}", code, column_name_, known),
                "add the code to op_mapping, or filter such rows out of the input");
  }

  const pb::FromChangelogSpec spec_;
  const std::string column_name_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::ToChangelogSpec& spec, const OperatorContext&) {
  return std::make_unique<ToChangelog>(spec);
}

static std::unique_ptr<Operator> MakeOperator(const pb::FromChangelogSpec& spec, const OperatorContext& context) {
  return std::make_unique<FromChangelog>(spec, context);
}

const OperatorRegistration<pb::ToChangelogSpec> kToChangelogRegistration(MakeOperator);
const OperatorRegistration<pb::FromChangelogSpec> kFromChangelogRegistration(MakeOperator);

}  // namespace millrace
