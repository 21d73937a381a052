#include "taskmanager/operators/over/over_output.h"

#include <set>

#include "core/data/batch_size.h"
#include "state/keyed_store.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

using Function = pb::OverSpec::Function;

// The first tiles take the rows that do not divide evenly.
uint64_t TileOf(const RowPlace& place, uint64_t tiles) {
  const uint64_t size = place.partition_rows / tiles;
  const uint64_t larger = place.partition_rows % tiles;
  const uint64_t in_larger = larger * (size + 1);
  return 1 + (place.index < in_larger ? place.index / (size + 1) : larger + (place.index - in_larger) / size);
}

void AppendRanking(const Function& function, const RowPlace& place, Column& out) {
  const auto share = [](uint64_t part, uint64_t whole) {
    return whole == 0 ? 0.0 : static_cast<double>(part) / static_cast<double>(whole);
  };
  switch (function.kind()) {
    case Function::PERCENT_RANK:
      return out.Append<double>(share(place.rank - 1, place.partition_rows - 1));
    case Function::CUME_DIST:
      return out.Append<double>(share(place.past_peers, place.partition_rows));
    case Function::NTILE:
      return out.Append<uint64_t>(TileOf(place, function.number()));
    case Function::RANK:
      return out.Append<uint64_t>(place.rank);
    case Function::DENSE_RANK:
      return out.Append<uint64_t>(place.dense_rank);
    default:
      return out.Append<uint64_t>(place.index + 1);
  }
}

}  // namespace

OverOutput::OverOutput(const pb::OverSpec& spec, const OperatorContext& context, AggregateCalls& calls,
                       const EntryTable& frames, EntryTable& accumulators)
    : spec_(spec),
      context_(context),
      calls_(calls),
      frames_(frames),
      accumulators_(accumulators),
      result_bounds_(calls, PieceBounds::kAfterEachRow) {
  std::set<uint32_t> read;
  for (const pb::AggregateCall& call : spec.calls()) {
    read.insert(call.args().begin(), call.args().end());
    if (call.has_filter()) read.insert(call.filter());
  }
  for (const Function& function : spec.functions()) {
    if (function.kind() == Function::NEIGHBOUR) read.insert(function.value());
    if (function.has_fallback()) read.insert(function.fallback());
    if (function.has_offset()) read.insert(function.offset());
  }
  argument_columns_.assign(read.begin(), read.end());
  for (const uint32_t column : read) argument_types_.push_back(context.inputs[0][column]);
}

// One row may move a frame of any size, and with it the values that MIN, MAX and DISTINCT keep in their tables.
void OverOutput::EmitIfFull(Output& out) {
  if (steps_.size() < kBatchRows && rows_.size() < kBatchRows && bytes_ < kBatchBytes && !result_bounds_.IsFull())
    return;
  Emit(out);
  context_.store.YieldExcept({&frames_, &accumulators_});
}

void OverOutput::AddStep(Entry& accumulators, Step step, std::string_view arguments, Output& out) {
  EmitIfFull(out);
  result_bounds_.Add(accumulators, step == Step::kAdd ? arguments.size() : 0);
  bytes_ += arguments.size();
  groups_.push_back(&accumulators);
  steps_.push_back(step);
  step_arguments_.Add(arguments);
}

// Where there is no such row, it takes the current row's arguments, which hold the fallback.
void OverOutput::AddNeighbours(uint64_t position, uint64_t rows,
                               absl::FunctionRef<std::string_view(uint64_t)> arguments_at) {
  for (const Function& function : spec_.functions()) {
    if (function.kind() != Function::NEIGHBOUR) continue;
    const std::optional<int64_t> offset = function.has_offset() ? OffsetOf(function, arguments_at(position)) : 1;
    const Int128 neighbour = offset ? position + Int128{function.number()} * *offset : -1;
    const bool exists = neighbour >= 0 && neighbour < rows;
    const std::string_view arguments = arguments_at(exists ? static_cast<uint64_t>(neighbour) : position);
    neighbours_.Add(arguments);
    neighbour_exists_.push_back(exists);
    bytes_ += arguments.size();
  }
}

std::optional<int64_t> OverOutput::OffsetOf(const Function& function, std::string_view arguments) const {
  EncodedRows row;
  row.Add(arguments);
  const ColumnPtr offset = DecodeArguments(row).columns[function.offset()];
  return offset->IsNull(0) ? std::nullopt : std::optional(offset->Get<int64_t>(0));
}

void OverOutput::AddRow(std::string_view row, const RowPlace& place, Output& out) {
  rows_.Add(row);
  places_.push_back(place);
  last_steps_.push_back(steps_.size() - 1);
  bytes_ += row.size();
  EmitIfFull(out);
}

void OverOutput::Emit(Output& out) {
  if (steps_.empty() && rows_.size() == 0) return;
  std::vector<Column> running = calls_.MakeResults();
  if (!steps_.empty()) {
    ChangeBatch arguments = DecodeArguments(step_arguments_);
    // Calls look for resets only in a batch that has kinds.
    arguments.kinds.assign(steps_.size(), RowKind::kUpdateAfter);
    calls_.Update(arguments, groups_, steps_, rows_.size() > 0 ? running : std::span<Column>(), last_steps_);
    // One row may fill a frame of any size, whose lists spill only once their entry has been put.
    for (size_t i = 0; calls_.layout().has_lists() && i < groups_.size(); ++i) {
      if (i == 0 || groups_[i] != groups_[i - 1]) accumulators_.Put(*groups_[i]);
    }
  }
  if (rows_.size() > 0) {
    ChangeBatch batch{DecodeValues(rows_, context_.inputs[0]), rows_.size()};
    const ChangeBatch neighbours = DecodeArguments(neighbours_);
    size_t aggregate = 0;
    size_t neighbour = 0;
    for (const Function& function : spec_.functions()) {
      Column result(context_.output[batch.columns.size()].type);
      if (function.kind() == Function::AGGREGATE) {
        result.AppendRows(running[aggregate++], last_steps_);
      } else if (function.kind() == Function::NEIGHBOUR) {
        result = Neighbours(function, result.type(), neighbour++, neighbours);
      } else {
        for (const RowPlace& place : places_) AppendRanking(function, place, result);
      }
      batch.columns.push_back(Share(std::move(result)));
    }
    out.Emit(batch);
  }
  for (EncodedRows* rows : {&step_arguments_, &neighbours_, &rows_}) rows->Clear();
  groups_.clear();
  steps_.clear();
  neighbour_exists_.clear();
  places_.clear();
  last_steps_.clear();
  result_bounds_.Clear();
  bytes_ = 0;
}

// The columns that no function reads stay absent.
ChangeBatch OverOutput::DecodeArguments(const EncodedRows& rows) const {
  ChangeBatch batch{std::vector<ColumnPtr>(context_.inputs[0].size()), rows.size()};
  const std::vector<ColumnPtr> decoded = DecodeValues(rows, argument_types_);
  for (size_t i = 0; i < decoded.size(); ++i) batch.columns[argument_columns_[i]] = decoded[i];
  return batch;
}

Column OverOutput::Neighbours(const Function& function, const Type& type, size_t which, const ChangeBatch& all) const {
  Column result(type);
  for (size_t at = which; at < all.rows; at += all.rows / rows_.size()) {
    if (neighbour_exists_[at] || function.has_fallback()) {
      result.AppendFrom(*all.columns[neighbour_exists_[at] ? function.value() : function.fallback()], at);
    } else {
      result.AppendNull();
    }
  }
  return result;
}

}  // namespace millrace
