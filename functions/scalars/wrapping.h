#pragma once

#include <type_traits>

// Java's arithmetic: an integer that overflows wraps around.
namespace millrace::functions {

template <typename T>
T WrappingAdd(T left, T right) noexcept {
  if constexpr (std::is_integral_v<T>) {
    __builtin_add_overflow(left, right, &left);
    return left;
  } else {
    return left + right;
  }
}

template <typename T>
T WrappingSubtract(T left, T right) noexcept {
  if constexpr (std::is_integral_v<T>) {
    __builtin_sub_overflow(left, right, &left);
    return left;
  } else {
    return left - right;
  }
}

template <typename T>
T WrappingMultiply(T left, T right) noexcept {
  if constexpr (std::is_integral_v<T>) {
    __builtin_mul_overflow(left, right, &left);
    return left;
  } else {
    return left * right;
  }
}

}  // namespace millrace::functions
