#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "jobmanager/gateway/result_page.h"

namespace millrace {

enum class OutputFormat : uint8_t { kTable, kCsv, kJsonLines };

// Writes one statement's result as text, as its rows arrive.
class Printer {
 public:
  virtual ~Printer() = default;
  virtual void Print(const ChangeBatch& rows, Buffer& out) = 0;
  virtual void Finish(Buffer&) {}
};

std::unique_ptr<Printer> MakePrinter(OutputFormat format, const ResultHeader& header);

// Flink's tableau. A query's columns are as wide as their types need, since the rows are not known yet. Other
// results come as one batch, and are measured.
std::unique_ptr<Printer> MakeTableauPrinter(const ResultHeader& header);

// Each column as the tableau prints it.
std::vector<ColumnPtr> DisplayAll(const ChangeBatch& rows, const ResultHeader& header);

}  // namespace millrace
