#pragma once

#include "connectors/capture/dialect.h"
#include "connectors/table_source.h"

// A source reads its tables in chunks, in parallel and without locks, and then follows the log:
//
//   submission   fixes a place in the log, before any chunk is read
//   coordinator  cuts chunks off the tables and hands them out, and gives all their views to the first reader at the
//   end first reader waits for a checkpoint, so that the other readers' rows are ahead of its own everywhere, and then
//   reads
//                the log from that place, without the changes that a chunk has seen
namespace millrace::connectors::capture {

// The snapshots of the coordinator and the readers as one.
pb::CaptureSourceState LoadCaptureState(ConnectorState state);

class CaptureSource final : public TableSource {
 public:
  CaptureSource(const Dialect& dialect, CaptureTable table) : dialect_(dialect), table_(std::move(table)) {}

  SourceTraits Traits() const override;
  std::string Prepare(const TableScan& scan, const ConnectorContext& context) const override;
  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override;
  std::unique_ptr<SourceCoordinator> OpenCoordinator(const TableScan& scan, const ConnectorContext& context,
                                                     ConnectorState state, const SendToReader& send) const override;
  std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const override;

 private:
  Selection Select(const TableScan& scan, const ConnectorContext& context, const pb::CapturePlan& plan) const {
    return {table_, scan.columns, plan, table_.server_zone.value_or(context.zone), context.max_record_bytes};
  }

  const Dialect& dialect_;
  const CaptureTable table_;
};

}  // namespace millrace::connectors::capture
