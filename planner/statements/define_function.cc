#include "planner/statements/define_function.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "functions/user/library.h"
#include "functions/user/process_registry.h"
#include "io/confinement.h"
#include "io/file.h"
#include "planner/diagnostics.h"
#include "planner/parser/parser.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace planner {
namespace {

using FunctionAction = ast::FunctionStatement::Action;
using functions::SharedLibrary;

std::string ReadLibrary(const std::string& path) {
  CheckAllowed(path, PathUse::kLoadCode);
  const std::string local = LocalPath(path);
  // A device or a pipe has no size, and so reads as empty.
  const std::optional<FileInfo> file = LocalFileSystem().Stat(local);
  if (!file) throw Error(Fault::kEnvironment, fmt::format("there is no file {}", local));
  SharedLibrary::CheckSize(file->size);
  return file->size == 0 || file->is_directory ? "" : LocalFileSystem().ReadAll(local);
}

Error AboutLibrary(const Error& error, const ast::Name& path) {
  return error.Within(fmt::format("the library '{}'", path.text)).At(path.span);
}

Functions::Definition Load(const ast::FunctionStatement& statement, const LibraryAccess& access) {
  if (!statement.library) {
    return {statement.name.text,
            Locating(statement.symbol.span, [&] { return functions::GetUserFunction(statement.symbol.text); })};
  }
  try {
    // Under confinement only what the operator has put in place is loaded, whatever a client has sent.
    const bool takes_sent = access.sent && !CurrentConfinement().has_own_lists;
    const std::shared_ptr<const SharedLibrary> library =
        SharedLibrary::Load(takes_sent ? *access.sent : ReadLibrary(statement.library->text));
    return {statement.name.text, Locating(statement.symbol.span, [&] { return library->Get(statement.symbol.text); }),
            library.get()};
  } catch (const Error& error) {
    throw AboutLibrary(error, *statement.library);
  }
}

}  // namespace

void DefineFunction(const ast::FunctionStatement& statement, const LibraryAccess& access, Functions& functions) {
  if (statement.action != FunctionAction::kDrop && !access.allowed) {
    throw Error({.fault = Fault::kEnvironment,
                 .where = statement.library.value_or(statement.symbol).span,
                 .message = "this cluster does not accept libraries, since they run the submitter's code",
                 .hint = "its operator can start the job manager with --allow-libraries"});
  }
  const ast::Name& name = statement.name;
  const std::pair key(absl::AsciiStrToUpper(name.text), statement.scope);
  const bool exists = functions.definitions.contains(key);
  if (exists == (statement.action == FunctionAction::kCreate)) {
    if (statement.lenient) return;
    if (exists)
      Reject(name.span, fmt::format("the function '{}' exists already", name.text),
             "drop it first, or add IF NOT EXISTS");
    constexpr const char* kScopes[] = {"temporary system", "temporary", "permanent"};
    RejectUnknown(
        name.span, name.text,
        fmt::format("there is no {} function '{}'", kScopes[static_cast<size_t>(statement.scope)], name.text));
  }
  if (statement.action == FunctionAction::kDrop) {
    functions.definitions.erase(key);
  } else {
    functions.definitions[key] = Load(statement, access);
  }
}

void ShipLibraries(Functions& functions, PlannedStatement& planned) {
  const std::set<const SharedLibrary*> libraries = functions.TakeLibrariesUsed();
  for (std::shared_ptr<const pb::JobGraph>* graph :
       {&planned.job, &planned.job_with_cross_products, &planned.job_with_retracting_top_n}) {
    if (*graph == nullptr || libraries.empty()) continue;
    const auto job = std::make_shared<pb::JobGraph>(**graph);
    for (const SharedLibrary* library : libraries) job->add_libraries(library->content());
    *graph = job;
  }
}

}  // namespace planner

std::optional<std::string> ReadLibraryOf(std::string_view sql, uint32_t first_line) {
  std::optional<planner::ast::Name> path;
  try {
    const planner::ast::Statement statement = planner::Parse(sql);
    if (const auto* function = std::get_if<planner::ast::FunctionStatement>(&statement.body)) path = function->library;
  } catch (const Error&) {
    return std::nullopt;  // The session that runs it will say what is wrong.
  }
  try {
    // A library that is not on this machine may be on the job manager.
    if (!path || !LocalFileSystem().Stat(LocalPath(path->text))) return std::nullopt;
    return planner::ReadLibrary(path->text);
  } catch (const Error& error) {
    throw planner::WithExcerpt(planner::AboutLibrary(error, *path), sql, first_line);
  }
}

}  // namespace millrace
