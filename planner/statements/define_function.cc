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
using FunctionLanguage = ast::FunctionStatement::Language;

constexpr const char* kAllowLibrariesHint = "its operator can start the job manager with --allow-libraries";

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

bool HoldsInstance(const ast::FunctionStatement& statement) {
  return statement.symbol.text.find(':') != std::string::npos;
}

Functions::Definition DefineHosted(const ast::FunctionStatement& statement, SessionCode& code) {
  if (HoldsInstance(statement) && CurrentConfinement().has_own_lists) {
    Reject(statement.symbol.span, "with confined paths, a function cannot be a program's own instance",
           "name its class");
  }
  std::vector<std::string> jars;
  for (const ast::Name& jar : statement.jars) jars.push_back(jar.text);
  const functions::Language language =
      statement.language == FunctionLanguage::kJava ? functions::Language::kJava : functions::Language::kPython;
  return {statement.name.text, Locating(jars.empty() ? statement.symbol.span : statement.jars[0].span,
                                        [&] { return code.Define(language, statement.symbol.text, jars); })};
}

// A Java class without a jar of its own may be in the operator's folder. A serialized instance, which follows a colon,
// could make any class there run what the submitter likes.
bool IsAllowed(const ast::FunctionStatement& statement, const LibraryAccess& access) {
  const bool is_plain_class = statement.language == FunctionLanguage::kJava && !HoldsInstance(statement);
  return access.allowed || (is_plain_class && statement.jars.empty() && !access.jar_folder.empty());
}

Functions::Definition Load(const ast::FunctionStatement& statement, const LibraryAccess& access) {
  if (!statement.library) {
    return {statement.name.text,
            Locating(statement.symbol.span, [&] { return functions::GetNativeFunction(statement.symbol.text); })};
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

void DefineFunction(const ast::FunctionStatement& statement, SessionCode& code, Functions& functions) {
  if (statement.action != FunctionAction::kDrop && !IsAllowed(statement, code.access())) {
    throw Error(
        {.fault = Fault::kEnvironment,
         .where = statement.library.value_or(statement.symbol).span,
         .message = "this cluster does not accept libraries, jars or Python, since they run the submitter's code",
         .hint = kAllowLibrariesHint});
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
    const bool is_native = statement.language == FunctionLanguage::kNative;
    functions.definitions[key] = is_native ? Load(statement, code.access()) : DefineHosted(statement, code);
  }
}

// Many scripts add only the jar of a connector that is built in, and so can run where jars are not allowed.
std::vector<Warning> ChangeJars(const ast::JarStatement& statement, SessionCode& code) {
  const ast::Name& path = statement.path;
  if (!code.access().allowed) {
    return {{.message = fmt::format("this cluster loads no jars from scripts; {}", kAllowLibrariesHint),
             .where = path.span}};
  }
  if (statement.adds) {
    Locating(path.span, [&] { code.AddJar(path.text); });
  } else if (!Locating(path.span, [&] { return code.RemoveJar(path.text); })) {
    Reject(path.span, fmt::format("the session has no jar '{}'", Sample(path.text, 400)), "SHOW JARS lists its jars");
  }
  return {};
}

void ShipCode(Functions& functions, SessionCode& code, PlannedStatement& planned) {
  const std::set<const SharedLibrary*> libraries = functions.TakeLibrariesUsed();
  for (std::shared_ptr<const pb::JobGraph>* graph :
       {&planned.job, &planned.job_with_cross_products, &planned.job_with_retracting_top_n}) {
    if (*graph == nullptr || (libraries.empty() && code.used().empty())) continue;
    const auto job = std::make_shared<pb::JobGraph>(**graph);
    for (const SharedLibrary* library : libraries) job->add_libraries(library->content());
    for (const auto& [language, files] : code.used()) {
      for (const CodeFile& file : files) {
        pb::CodeFile& shipped = *job->add_code();
        shipped.set_language(static_cast<uint32_t>(language));
        shipped.set_name(file.name);
        shipped.set_digest(file.content->digest());
        shipped.set_size(file.content->size());
      }
    }
    *graph = job;
  }
  // A job may run for months, and its session with it.
  if (planned.job) code.EndHelpersIdleFor(0ms);
}

}  // namespace planner

std::vector<std::string> CodePathsOfStatement(std::string_view sql) try {
  namespace ast = planner::ast;
  const ast::Statement statement = planner::Parse(sql);
  std::vector<std::string> paths;
  if (const auto* function = std::get_if<ast::FunctionStatement>(&statement.body)) {
    for (const ast::Name& jar : function->jars) paths.push_back(jar.text);
  } else if (const auto* jar = std::get_if<ast::JarStatement>(&statement.body); jar != nullptr && jar->adds) {
    paths.push_back(jar->path.text);
  } else if (const auto* set = std::get_if<ast::Set>(&statement.body); set != nullptr && set->option) {
    paths = CodePathsOfSetting(set->option->key.text, set->option->value);
  }
  return paths;
} catch (const Error&) {
  return {};  // The session that runs it will say what is wrong.
}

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
