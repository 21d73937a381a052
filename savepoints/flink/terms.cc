#include "savepoints/flink/terms.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "core/ids.h"
#include "functions/display.h"

namespace millrace::savepoints {
namespace {

constexpr std::string_view kCastPrefix = "CAST AS ";
constexpr double kWholeInDouble = 1e15;

uint64_t DigestOfTerm(const Term& term, uint64_t Term::* digest) {
  constexpr std::string_view kCommutative[] = {"+", "*", "=", "<>", "AND", "OR"};
  std::vector<uint64_t> args;
  for (const TermPtr& arg : term.args) args.push_back(*arg.*digest);
  if (std::ranges::count(kCommutative, term.name) > 0) std::ranges::sort(args);
  return HashBytes(fmt::format("{} {} {}", static_cast<int>(term.kind), term.name, fmt::join(args, " ")));
}

// As Flink's plans write a value, where that is simple. A literal that is written otherwise only costs a closer match.
std::string LiteralText(const Expr& literal) {
  if (literal.literal->IsNull(0)) return "null";
  if (literal.type.kind() == TypeKind::kBoolean) return literal.literal->Get<uint8_t>(0) != 0 ? "true" : "false";
  if (literal.type.kind() == TypeKind::kIntervalDayTime) return std::to_string(literal.literal->Get<int64_t>(0));
  return std::string(Display(literal.literal, literal.type, TimeZone())->GetBytes(0));
}

TermPtr TaggedTerm(const TermPtr& term, const std::string& side, std::map<const Term*, TermPtr>& done) {
  if (const auto known = done.find(term.get()); known != done.end()) return known->second;
  if (term->kind == Term::Kind::kLeaf) return done[term.get()] = MakeLeaf(side + "/" + term->name, term->type);
  Term tagged{.kind = term->kind, .name = term->name, .type = term->type, .expr = term->expr};
  for (const TermPtr& arg : term->args) tagged.args.push_back(TaggedTerm(arg, side, done));
  return done[term.get()] = MakeTerm(std::move(tagged));
}

}  // namespace

TermPtr MakeLeaf(std::string name, Type type) { return MakeTerm({.name = std::move(name), .type = std::move(type)}); }

TermPtr MakeTerm(Term term) {
  if (term.kind == Term::Kind::kCall && term.name == "IF") term.name = "CASE";
  const bool is_wrapper = term.kind == Term::Kind::kCall && term.args.size() == 1 &&
                          (term.name.starts_with(kCastPrefix) || term.name == "IS TRUE");
  term.exact = DigestOfTerm(term, &Term::exact);
  term.loose = is_wrapper ? term.args[0]->loose : DigestOfTerm(term, &Term::loose);
  // One planner may have cast a number, as from 0 to 0.00, where the other has left the cast to be done.
  if (double number = 0; term.kind == Term::Kind::kLiteral && absl::SimpleAtod(term.name, &number)) {
    if (std::abs(number) < kWholeInDouble) term.loose = HashBytes(fmt::format("number {}", number));
  }
  if (term.kind == Term::Kind::kLeaf) term.leaves.insert(term.exact);
  if (term.kind == Term::Kind::kLiteral) term.literals.insert(term.name);
  for (const TermPtr& arg : term.args) {
    term.leaves.insert(arg->leaves.begin(), arg->leaves.end());
    term.literals.insert(arg->literals.begin(), arg->literals.end());
  }
  return std::make_shared<const Term>(std::move(term));
}

TermPtr MakeCallTerm(std::string_view function, bool is_distinct, Terms args, const TermPtr& filter) {
  args.push_back(MakeLeaf(fmt::format("{} {} {} {}", function, args.size(), is_distinct, filter != nullptr)));
  if (filter) args.push_back(Tagged({filter}, "filter")[0]);
  return MakeTerm({.kind = Term::Kind::kCall, .name = "aggregate", .args = std::move(args)});
}

std::string CastName(std::string_view type) {
  return std::string(kCastPrefix) + absl::StrReplaceAll(type, {{" NOT NULL", ""}, {"VARCHAR(2147483647)", "STRING"}});
}

TermPtr TermOf(const ExprPtr& expr, const Terms& columns) {
  if (expr->kind == Expr::Kind::kColumn) return columns[expr->index];
  Term term{
      .kind = Term::Kind::kCall, .name = std::string(DisplayName(expr->function)), .type = expr->type, .expr = expr};
  for (const ExprPtr& arg : expr->args) term.args.push_back(TermOf(arg, columns));
  if (expr->kind == Expr::Kind::kLiteral) {
    term.kind = Term::Kind::kLiteral;
    term.name = LiteralText(*expr);
  } else if (expr->kind == Expr::Kind::kField) {
    term.name = "." + expr->args[0]->type.children()[expr->index].name;
  } else if (expr->function == "CAST") {
    term.name = CastName(expr->type.ToString());
  }
  return MakeTerm(std::move(term));
}

Terms Tagged(const Terms& terms, const std::string& side) {
  std::map<const Term*, TermPtr> done;
  Terms tagged;
  for (const TermPtr& term : terms) tagged.push_back(TaggedTerm(term, side, done));
  return tagged;
}

Terms TermsAt(const Terms& terms, std::span<const uint32_t> columns) {
  Terms selected;
  for (const uint32_t column : columns) selected.push_back(terms.at(column));
  return selected;
}

std::set<uint64_t> LeavesOf(const Terms& terms) {
  std::set<uint64_t> leaves;
  for (const TermPtr& term : terms) leaves.insert(term->leaves.begin(), term->leaves.end());
  return leaves;
}

std::optional<std::vector<size_t>> PairTerms(const Terms& ours, const Terms& theirs) {
  constexpr size_t kUnpaired = SIZE_MAX;
  using Likeness = std::function<bool(const Term&, const Term&)>;
  const Likeness likenesses[] = {
      [](const Term& a, const Term& b) { return a.exact == b.exact; },
      [](const Term& a, const Term& b) { return a.loose == b.loose; },
      [](const Term& a, const Term& b) { return a.leaves == b.leaves && a.literals == b.literals; },
      [](const Term& a, const Term& b) { return a.leaves == b.leaves; }};

  std::vector<size_t> pairs(ours.size(), kUnpaired);
  for (const Likeness& is_like : likenesses) {
    const std::vector<size_t> before = pairs;
    for (size_t our = 0; our < ours.size(); ++our) {
      if (before[our] != kUnpaired) continue;
      // The different terms of each list that are like this one, and not yet paired.
      std::set<uint64_t> own_kin;
      std::map<uint64_t, size_t> their_kin;
      for (size_t i = 0; i < ours.size(); ++i) {
        if (before[i] == kUnpaired && is_like(*ours[our], *ours[i])) own_kin.insert(ours[i]->exact);
      }
      for (size_t i = 0; i < theirs.size(); ++i) {
        if (std::ranges::count(before, i) == 0 && is_like(*ours[our], *theirs[i]))
          their_kin.emplace(theirs[i]->exact, i);
      }
      if (own_kin.size() == 1 && their_kin.size() == 1) pairs[our] = their_kin.begin()->second;
    }
  }
  return std::ranges::count(pairs, kUnpaired) == 0 ? std::optional(pairs) : std::nullopt;
}

}  // namespace millrace::savepoints
