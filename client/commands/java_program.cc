#include "client/commands/java_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "client/commands/drive.h"
#include "client/commands/process.h"
#include "functions/hosted/helper_setup.h"
#include "io/child_process.h"

namespace millrace {
namespace {

// Where the JVM has its ends of the pipes. It can open no socket by its descriptor.
constexpr int kRequestsInJvm = 3;
constexpr int kRepliesInJvm = 4;

// The read end and the write end, both beyond those two.
std::pair<OwnedDescriptor, OwnedDescriptor> PipeForJvm() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  const auto moved = [](const OwnedDescriptor& end) {
    return OwnedDescriptor(fcntl(end.get(), F_DUPFD_CLOEXEC, kRepliesInJvm + 1));
  };
  return {moved(OwnedDescriptor(ends[0])), moved(OwnedDescriptor(ends[1]))};
}

pid_t StartJvm(const JavaProgram& program, OwnedDescriptor requests, OwnedDescriptor replies) {
  std::vector<std::string> command{functions::FindJava(),
                                   "-XX:+UseSerialGC",
                                   "-XX:TieredStopAtLevel=1",
                                   "--add-opens=java.base/java.lang=ALL-UNNAMED",
                                   "--add-opens=java.base/java.util=ALL-UNNAMED",
                                   "-cp",
                                   functions::JavaHelperJar(),
                                   "millrace.helper.Launcher",
                                   program.jar,
                                   program.main_class};
  command.insert(command.end(), program.arguments.begin(), program.arguments.end());
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, requests.get(), kRequestsInJvm);
  posix_spawn_file_actions_adddup2(&actions, replies.get(), kRepliesInJvm);
  pid_t id = -1;
  const int code = posix_spawn(&id, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) throw Error(Fault::kEnvironment, "cannot start Java: " + std::generic_category().message(code));
  return id;
}

}  // namespace

int RunJavaProgram(const JavaProgram& program, Engine& engine, const ScriptRunner::Options& options) {
  ScriptRunner runner(engine, options);
  // Its functions and connectors are in the same jar.
  if (const int status = runner.Run({"ADD JAR " + QuoteString(LocalPath(program.jar))}); status != 0) return status;
  auto [requests, jvms_requests] = PipeForJvm();
  auto [jvms_replies, replies] = PipeForJvm();
  const pid_t jvm = StartJvm(program, std::move(jvms_requests), std::move(jvms_replies));
  const std::vector<ResultHeader> inserts = ServeDriver(engine, requests.get(), replies.get());
  if (StopSignal() != 0) kill(jvm, SIGTERM);
  replies = OwnedDescriptor();
  int ending = 0;
  TEMP_FAILURE_RETRY(waitpid(jvm, &ending, 0));
  for (const ResultHeader& insert : inserts) {
    if (options.is_cluster) WriteOutput(insert.job_id + "\n");
  }
  if (ending != 0 && StopSignal() == 0) return WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
  return runner.Finish(inserts);
}

}  // namespace millrace
