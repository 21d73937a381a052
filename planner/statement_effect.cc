#include "planner/statement_effect.h"

#include "planner/parser/parser.h"

namespace millrace {

StatementEffect EffectOf(std::string_view sql) try {
  namespace ast = planner::ast;
  const ast::Statement statement = planner::Parse(sql);
  const auto& body = statement.body;
  if (statement.explain || std::holds_alternative<ast::Show>(body)) return StatementEffect::kReport;
  if (const auto* command = std::get_if<JobCommand>(&body)) {
    return command->kind == JobCommand::Kind::kStop ? StatementEffect::kJob : StatementEffect::kReport;
  }
  if (std::holds_alternative<ast::QueryPtr>(body)) return StatementEffect::kQuery;
  const auto* table = std::get_if<ast::CreateTable>(&body);
  const bool inserts = std::holds_alternative<ast::Inserts>(body) || (table != nullptr && table->query);
  return inserts ? StatementEffect::kJob : StatementEffect::kDefinition;
} catch (const Error&) {
  return StatementEffect::kDefinition;
}

}  // namespace millrace
