#pragma once

#include <google/protobuf/any.pb.h>

#include <span>
#include <vector>

#include "core/data/row_encoding.h"
#include "core/settings/settings.h"
#include "functions/expr.h"
#include "proto/expr.pb.h"

// Between the engine's own types and their form in a job graph.
namespace millrace {

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

pb::Type ToProto(const Type& type);
Type FromProto(const pb::Type& type);

pb::Expr ToProto(const Expr& expr);
ExprPtr FromProto(const pb::Expr& expr);

Repeated<pb::Field> ToProto(std::span<const Field> fields);
std::vector<Field> FromProto(const Repeated<pb::Field>& fields);
std::vector<Type> FromProto(const Repeated<pb::Type>& types);
std::vector<ExprPtr> FromProto(const Repeated<pb::Expr>& exprs);
std::vector<uint32_t> FromProto(const google::protobuf::RepeatedField<uint32_t>& columns);
Settings FromProto(const google::protobuf::Map<std::string, std::string>& settings);

struct SortKeys {
  std::vector<uint32_t> columns;
  std::vector<SortOrder> orders;
};
SortKeys FromProto(const Repeated<pb::SortKey>& keys);

google::protobuf::Any Packed(const google::protobuf::Message& spec);

}  // namespace millrace
