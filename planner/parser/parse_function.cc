#include "planner/parser/grammar.h"

namespace millrace::planner {
namespace {

using FunctionAction = ast::FunctionStatement::Action;

void ParseImplementation(TokenCursor& in, ast::FunctionStatement& statement) {
  in.Expect("AS");
  statement.symbol = in.ExpectString("the function's class, or its name in its module or library");
  const std::string_view language =
      in.Accept("LANGUAGE") ? in.ExpectAny({"CPP", "PROGRAM", "JAVA", "SCALA", "PYTHON"}) : "";
  // The C++ API names a function of its own process in this way.
  if (language == "PROGRAM") return;
  if (language == "CPP" || (language.empty() && in.At("USING LIBRARY"))) {
    in.Expect("USING LIBRARY");
    statement.library = in.ExpectString("the path of a shared library");
    return;
  }
  using enum ast::FunctionStatement::Language;
  statement.language = language == "PYTHON" ? kPython : kJava;
  if (statement.language == kPython || !in.Accept("USING")) return;
  do {
    in.Expect("JAR");
    statement.jars.push_back(in.ExpectString("the path of a jar"));
  } while (in.Accept(","));
}

}  // namespace

std::optional<ast::FunctionStatement> ParseFunctionStatement(TokenCursor& in) {
  const std::string_view verb = in.Peek().keyword;
  size_t ahead = 1;
  const bool temporary = in.Peek(ahead).keyword == "TEMPORARY";
  ahead += temporary;
  const bool system = temporary && in.Peek(ahead).keyword == "SYSTEM";
  ahead += system;
  if (!IsOneOf(verb, {"CREATE", "ALTER", "DROP"}) || in.Peek(ahead).keyword != "FUNCTION") return std::nullopt;
  for (size_t word = 0; word <= ahead; ++word) in.Take();

  using enum ast::FunctionScope;
  ast::FunctionStatement statement{.action = verb == "CREATE"  ? FunctionAction::kCreate
                                             : verb == "ALTER" ? FunctionAction::kAlter
                                                               : FunctionAction::kDrop,
                                   .scope = system      ? kTemporarySystem
                                            : temporary ? kTemporary
                                                        : kPermanent};
  statement.lenient = in.Accept(statement.action == FunctionAction::kCreate ? "IF NOT EXISTS" : "IF EXISTS");
  statement.name = in.ExpectPath("a name").parts.back();
  if (statement.action != FunctionAction::kDrop) ParseImplementation(in, statement);
  return statement;
}

}  // namespace millrace::planner
