#pragma once

#include "functions/registry.h"

// Each file in this folder adds its functions to the registry.
namespace millrace::functions {

void RegisterComparison(Registry& r);
void RegisterLike(Registry& r);
void RegisterLogic(Registry& r);
void RegisterArithmetic(Registry& r);
void RegisterStrings(Registry& r);
void RegisterCharacters(Registry& r);
void RegisterClock(Registry& r);
void RegisterCalendar(Registry& r);
void RegisterTimeText(Registry& r);
void RegisterConversion(Registry& r);
void RegisterConstructors(Registry& r);

// In the order of the manual.
inline void RegisterScalars(Registry& r) {
  RegisterComparison(r);
  RegisterLike(r);
  RegisterLogic(r);
  RegisterArithmetic(r);
  RegisterStrings(r);
  RegisterCharacters(r);
  RegisterClock(r);
  RegisterCalendar(r);
  RegisterTimeText(r);
  RegisterConversion(r);
  RegisterConstructors(r);
}

}  // namespace millrace::functions
