#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace::planner {

class CatalogManager;

// The name, in backticks if it is a keyword or not a plain word.
std::string NameInSql(const std::string& name);

// Where the word begins that ends at `position`, with its backtick if one is open. Both are byte offsets.
size_t StartOfWord(std::string_view sql, size_t position);

// What could stand in place of that word: keywords, functions, tables and columns, as its place suggests. The statement
// need not be valid. Names are quoted where they must be, and keywords follow the letter case of what has been typed.
std::vector<std::string> Complete(const CatalogManager& catalog, std::string_view sql, size_t position);

}  // namespace millrace::planner
