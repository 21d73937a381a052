// A custom aggregate over values from the program. Usage: custom_aggregate [batch] [bytes]
#include <millrace/millrace.h>

#include <iostream>
#include <set>

#include "average.h"

int main(int argc, char** argv) try {
  const std::set<std::string> options(argv + 1, argv + argc);
  const millrace::TableEnvironment env;

  const millrace::Table values = env.FromValues<std::tuple<std::string, int32_t>>(
      {{"aa", 1}, {"aa", 2}, {"aa", 3}, {"bb", 2}, {"bb", 3}, {"bb", 4}});
  env.CreateTemporaryView("test", values);
  if (options.contains("bytes")) {
    env.CreateTemporaryFunction("Average", SerializedAverage());
  } else {
    env.CreateTemporaryFunction("Average", Average());
  }
  const millrace::Table averages = env.SqlQuery("SELECT f0, Average(f1) AS rbm FROM test GROUP BY f0");

  // The mode may be set at any time before the query runs.
  if (options.contains("batch")) env.SetRuntimeMode(millrace::RuntimeMode::kBatch);
  averages.Execute().Print();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
