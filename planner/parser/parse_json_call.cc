#include "planner/parser/grammar.h"

// The clauses of the JSON functions become arguments, with their defaults filled in. A type is a NULL of that type.
//   JSON_EXISTS(json, path, on error)
//   JSON_VALUE(json, path, type, on empty, its default, on error, its default)
//   JSON_QUERY(json, path, type, wrapper, on empty, on error)
//   JSON_OBJECT(on null, key, value, ...) and JSON_ARRAY(on null, value, ...)
// The aggregates carry the clause in their names, as in JSON_ARRAYAGG_ABSENT_ON_NULL.
namespace millrace::planner {
namespace {

struct Behaviour {
  std::string_view name;
  ast::ExprPtr value;
};

void AddKeyword(TokenCursor& in, ast::Expr& call, std::string_view keyword) {
  call.args.push_back(NewString(keyword, in.Peek().span));
}

void ParseDocumentAndPath(TokenCursor& in, ast::Expr& call) {
  call.args.push_back(ParseExpr(in));
  in.Expect(",");
  call.args.push_back(ParseExpr(in));
}

void ParseReturning(TokenCursor& in, ast::Expr& call) {
  call.args.push_back(
      NewExpr({.span = in.Peek().span, .type = in.Accept("RETURNING") ? ParseType(in) : Type::String()}));
}

// ON EMPTY, then ON ERROR.
std::vector<Behaviour> ParseBehaviours(TokenCursor& in, std::initializer_list<std::string_view> names) {
  const ast::ExprPtr null = NewExpr({.span = in.Peek().span});
  std::vector<Behaviour> behaviours(2, {"NULL", null});
  for (std::string_view name = in.AcceptAny(names); !name.empty(); name = in.AcceptAny(names)) {
    const Behaviour behaviour{name, name == "DEFAULT" ? ParseExpr(in) : null};
    behaviours[in.ExpectAny({"ON EMPTY", "ON ERROR"}) == "ON ERROR"] = behaviour;
  }
  return behaviours;
}

void ParseExists(TokenCursor& in, ast::Expr& call) {
  ParseDocumentAndPath(in, call);
  const std::string_view on_error = in.AcceptAny({"TRUE", "FALSE", "UNKNOWN", "ERROR"});
  if (!on_error.empty()) in.Expect("ON ERROR");
  AddKeyword(in, call, on_error.empty() ? "FALSE" : on_error);
}

void ParseValue(TokenCursor& in, ast::Expr& call) {
  ParseDocumentAndPath(in, call);
  ParseReturning(in, call);
  for (const Behaviour& behaviour : ParseBehaviours(in, {"NULL", "ERROR", "DEFAULT"})) {
    AddKeyword(in, call, behaviour.name);
    call.args.push_back(behaviour.value);
  }
}

void ParseQueryFunction(TokenCursor& in, ast::Expr& call) {
  ParseDocumentAndPath(in, call);
  ParseReturning(in, call);
  std::string_view wrapper = in.AcceptAny({"WITHOUT", "WITH"});
  if (wrapper == "WITH") {
    wrapper = in.AcceptAny({"CONDITIONAL", "UNCONDITIONAL"}) == "CONDITIONAL" ? "CONDITIONAL" : "UNCONDITIONAL";
  }
  if (!wrapper.empty()) in.ExpectAny({"ARRAY WRAPPER", "WRAPPER"});
  AddKeyword(in, call, wrapper.empty() ? "WITHOUT" : wrapper);
  for (const Behaviour& behaviour : ParseBehaviours(in, {"NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT"})) {
    AddKeyword(in, call, behaviour.name);
  }
}

void ParseConstructor(TokenCursor& in, ast::Expr& call, bool is_object) {
  if (!in.At(")") && !in.At("NULL ON NULL") && !in.At("ABSENT ON NULL")) {
    do {
      if (is_object) {
        if (!IsOneOf(in.Peek(1).keyword, {"VALUE", ":"})) in.Accept("KEY");
        call.args.push_back(ParseExpr(in));
        in.ExpectAny({"VALUE", ":"});
      }
      call.args.push_back(ParseExpr(in));
    } while (in.Accept(","));
  }
  std::string on_null = is_object ? "NULL" : "ABSENT";
  if (in.Accept("NULL ON NULL")) on_null = "NULL";
  if (in.Accept("ABSENT ON NULL")) on_null = "ABSENT";
  if (call.text.ends_with("AGG")) {
    call.text += "_" + on_null + "_ON_NULL";
  } else {
    call.args.insert(call.args.begin(), NewString(on_null, in.Peek().span));
  }
}

}  // namespace

bool ParseJsonArguments(TokenCursor& in, ast::Expr& call) {
  if (call.text == "JSON_EXISTS") {
    ParseExists(in, call);
  } else if (call.text == "JSON_VALUE") {
    ParseValue(in, call);
  } else if (call.text == "JSON_QUERY") {
    ParseQueryFunction(in, call);
  } else if (IsOneOf(call.text, {"JSON_OBJECT", "JSON_OBJECTAGG", "JSON_ARRAY", "JSON_ARRAYAGG"})) {
    ParseConstructor(in, call, call.text.starts_with("JSON_OBJECT"));
  } else {
    return false;
  }
  return true;
}

}  // namespace millrace::planner
