#pragma once

#include <variant>

#include "planner/catalog/catalog.h"
#include "planner/parser/ast.h"
#include "planner/sql_session.h"

// Statements as they were written.
namespace millrace::planner::ast {

// An expression that the catalog keeps, with the text that DESCRIBE and SHOW CREATE give for it.
struct StoredExpr {
  ExprPtr expr;
  std::string sql;
  std::string as_written;
};

struct ColumnDefinition {
  using Kind = CatalogColumn::Kind;

  Kind kind = Kind::kPhysical;
  Name name;
  Type type;  // For a computed column, known once the table is validated.
  StoredExpr computed;
  std::optional<std::string> metadata_key;  // Absent if it is the column's name.
  bool is_virtual = false;
  std::optional<std::string> comment;

  const std::string& key() const { return metadata_key ? *metadata_key : name.text; }
};

struct WatermarkDefinition {
  Name column;
  StoredExpr strategy;
};

struct PrimaryKey {
  SourceSpan span;
  std::string constraint;
  std::vector<Name> columns;
};

struct Schema {
  std::vector<ColumnDefinition> columns;
  std::optional<WatermarkDefinition> watermark;
  std::optional<PrimaryKey> primary_key;
};

struct Distribution {
  std::string algorithm;  // HASH, RANGE or empty.
  std::vector<Name> columns;
  std::optional<uint64_t> buckets;
};

struct LikeClause {
  struct Rule {
    std::string strategy;  // INCLUDING, EXCLUDING or OVERWRITING.
    std::string feature;
  };
  Path source;
  std::vector<Rule> rules;
};

struct CreateTable {
  Path name;
  bool temporary = false;
  bool if_not_exists = false;
  bool replace = false;
  bool must_exist = false;  // REPLACE TABLE, without CREATE OR.
  Schema schema;
  std::vector<Name> column_order;  // Names without types, before AS.
  std::optional<std::string> comment;
  std::optional<Distribution> distribution;
  std::vector<Name> partition_keys;
  std::vector<Option> options;
  std::optional<LikeClause> like;
  QueryPtr query;
};

struct CreateView {
  Path name;
  bool temporary = false;
  bool if_not_exists = false;
  bool replace = false;
  bool must_exist = false;  // ALTER VIEW ... AS.
  std::vector<Name> columns;
  std::optional<std::string> comment;
  QueryPtr query;
  std::string sql;
};

enum class ObjectKind : uint8_t { kCatalog, kDatabase, kTable, kView };

// A catalog or a database.
struct CreateNamespace {
  ObjectKind kind = ObjectKind::kDatabase;
  Path name;
  bool if_not_exists = false;
  std::optional<std::string> comment;
  std::vector<Option> options;
};

struct Drop {
  ObjectKind kind = ObjectKind::kTable;
  Path name;
  bool temporary = false;
  bool if_exists = false;
  bool cascade = false;
};

struct Alter {
  enum class Action : uint8_t {
    kSetOptions,      // `options`.
    kResetOptions,    // `names`.
    kSetComment,      // The one of `names`.
    kRename,          // `new_name`.
    kRenameColumn,    // The two `names`.
    kAdd,             // `schema` with `positions`, or `distribution`.
    kModify,          // The same.
    kDropColumns,     // `names`.
    kDropPrimaryKey,  // `names` may hold the constraint.
    kDropWatermark,
    kDropDistribution,
  };
  struct Position {
    bool first = false;
    std::optional<Name> after;
  };

  ObjectKind kind = ObjectKind::kTable;
  Path name;
  bool if_exists = false;
  Action action = Action::kSetOptions;
  std::vector<Option> options;
  std::vector<Name> names;
  Path new_name;
  Schema schema;
  std::vector<Position> positions;  // One for each column of `schema`.
  std::optional<Distribution> distribution;
};

struct Use {
  ObjectKind kind = ObjectKind::kDatabase;
  Path name;
};

struct Set {
  std::optional<Option> option;  // Absent to list the settings.
};

struct Reset {
  std::optional<Name> key;  // Absent for all.
};

struct Show {
  enum class What : uint8_t {
    kCatalogs,
    kDatabases,
    kTables,
    kViews,
    kColumns,
    kFunctions,
    kUserFunctions,
    kModules,
    kFullModules,
    kJars,
    kProcedures,
    kCurrentCatalog,
    kCurrentDatabase,
    kCreateTable,
    kCreateView,
    kCreateCatalog,
    kCatalogDetails,
    kFunctionDetails,
    kModels,
    kMaterializedTables,
    kPartitions,
  };
  struct Filter {
    std::string pattern;
    bool negated = false;
    bool ignore_case = false;
  };

  What what = What::kTables;
  Path name;  // May be empty.
  std::optional<Filter> filter;
  bool extended = false;
};

struct OnConflict {
  enum class Action : uint8_t { kNothing, kError, kDeduplicate };

  Action action = Action::kDeduplicate;
  SourceSpan span;
};

struct Insert {
  Path table;
  bool overwrite = false;
  std::vector<Hint> hints;
  std::vector<SelectItem> partition;  // The value is absent for a partition column that the query gives.
  std::vector<Name> columns;
  QueryPtr query;
  std::optional<OnConflict> on_conflict;
};

// One INSERT, or a statement set.
struct Inserts {
  std::vector<Insert> inserts;
};

// In the order in which a name is looked up.
enum class FunctionScope : uint8_t { kTemporarySystem, kTemporary, kPermanent };

struct FunctionStatement {
  enum class Action : uint8_t { kCreate, kAlter, kDrop };
  enum class Language : uint8_t { kNative, kJava, kPython };

  Action action = Action::kCreate;
  Language language = Language::kNative;
  FunctionScope scope = FunctionScope::kPermanent;
  bool lenient = false;  // IF EXISTS, or IF NOT EXISTS.
  Name name;
  Name symbol;
  std::optional<Name> library;  // A native function without one has a key of the process registry as its symbol.
  std::vector<Name> jars;
};

// ADD JAR or REMOVE JAR.
struct JarStatement {
  bool adds = true;
  Name path;
};

struct Statement {
  std::variant<QueryPtr, Inserts, CreateTable, CreateView, CreateNamespace, Drop, Alter, Use, Set, Reset, Show,
               FunctionStatement, JarStatement, JobCommand>
      body;
  bool explain = false;
  std::optional<Name> explain_after;  // A pass of the planner.
};

}  // namespace millrace::planner::ast
