#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "include/millrace/millrace.h"

namespace millrace::api_test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

struct Order {
  std::string product;
  int64_t amount = 0;
  MILLRACE_FIELDS(product, amount)
};

// Has the view `orders`.
class Api : public testing::Test {
 protected:
  Api() { env.CreateTemporaryView("orders", env.FromValues<Order>({{"tea", 2}, {"jam", 1}, {"tea", 5}})); }

  static std::string Changes(const Table& table) {
    std::string text;
    for (const Row& row : table.Execute()) text += (text.empty() ? "" : " ") + row.ToString();
    return text;
  }
  std::string Changes(std::string_view query) const { return Changes(env.SqlQuery(query)); }

  static std::string FailureOf(const std::function<void()>& action) {
    try {
      action();
    } catch (const TableException& error) {
      return error.what();
    }
    return "no failure";
  }
  std::string FailureOf(std::string_view statement) const {
    return FailureOf([&] { env.ExecuteSql(statement).Await(); });
  }

  TableEnvironment env;
};

}  // namespace millrace::api_test
