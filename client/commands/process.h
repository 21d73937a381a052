#pragma once

#include <string>
#include <string_view>

// What the commands need of the process: limits, signals, standard input and standard output.
namespace millrace {

// Raises the soft limit on open files to the hard one. The usual soft limit of 1,024 is enough for only a few dozen
// Kafka clients.
void RaiseDescriptorLimit();
// Since version 6.17, Linux keeps the waiting threads of a process in a hash table that it sizes by the cores. With two
// cores and the 1,600 threads of 200 Kafka jobs, each wake-up would search a list of 100 of them.
void EnlargeFutexTable();

// From now on the first SIGINT or SIGTERM only asks the command to stop. A second one ends the process.
void CatchStopSignals();
// The signal that has asked, or 0.
int StopSignal();
// For a command that goes on after Ctrl-C.
void ForgetInterrupt();

// Thrown when standard output is a pipe that nobody reads any more.
struct OutputClosed {};
void WriteOutput(std::string_view text);

// The text of a script file, or of standard input for "-". Also reads UTF-16 with a byte order mark.
std::string ReadScript(const std::string& path);

}  // namespace millrace
