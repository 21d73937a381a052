#pragma once

#include "functions/binding.h"
#include "functions/registry.h"

// Each file in this folder adds its functions to the registry.
namespace millrace::functions {

void RegisterComparison(Registry& r);
void RegisterLike(Registry& r);
void RegisterSimilar(Registry& r);
void RegisterLogic(Registry& r);
void RegisterArithmetic(Registry& r);
void RegisterMath(Registry& r);
void RegisterRandom(Registry& r);
void RegisterStrings(Registry& r);
void RegisterCharacters(Registry& r);
void RegisterPrintf(Registry& r);
void RegisterUrl(Registry& r);
void RegisterIpAddresses(Registry& r);
void RegisterRegularExpressions(Registry& r);
void RegisterEncodings(Registry& r);
void RegisterHashes(Registry& r);
void RegisterClock(Registry& r);
void RegisterExtract(Registry& r);
void RegisterCalendar(Registry& r);
void RegisterTimeText(Registry& r);
void RegisterConversion(Registry& r);
void RegisterConstructors(Registry& r);
void RegisterArrays(Registry& r);
void RegisterMaps(Registry& r);
void RegisterObjects(Registry& r);
void RegisterJsonQueries(Registry& r);
void RegisterJsonConstructors(Registry& r);
void RegisterVariants(Registry& r);
void RegisterBitmaps(Registry& r);

// In the order of the manual.
inline void RegisterScalars(Registry& r) {
  RegisterComparison(r);
  RegisterLike(r);
  RegisterSimilar(r);
  RegisterLogic(r);
  RegisterArithmetic(r);
  RegisterMath(r);
  RegisterRandom(r);
  RegisterStrings(r);
  RegisterCharacters(r);
  RegisterPrintf(r);
  RegisterUrl(r);
  RegisterIpAddresses(r);
  RegisterRegularExpressions(r);
  RegisterEncodings(r);
  RegisterHashes(r);
  RegisterClock(r);
  RegisterExtract(r);
  RegisterCalendar(r);
  RegisterTimeText(r);
  RegisterConversion(r);
  RegisterConstructors(r);
  RegisterArrays(r);
  RegisterMaps(r);
  RegisterObjects(r);
  RegisterJsonQueries(r);
  RegisterJsonConstructors(r);
  RegisterVariants(r);
  RegisterBitmaps(r);
}

// Compiles an argument that is constant, so that a pattern which Millrace lacks is refused before the job starts.
template <typename Pattern, size_t kIndex>
ExprPtr BindWithPattern(const Function& function, Args args) {
  if (const auto text = kIndex < args.size() ? ConstantString(args[kIndex]) : std::nullopt) Pattern{*text};
  return function.Resolve(std::move(args));
}

// As Java's String.toUpperCase.
void AppendUpperCase(std::string_view text, Buffer& out);

}  // namespace millrace::functions
