#include "connectors/elasticsearch/bulk.h"

#include <algorithm>

#include "connectors/formats/json/json_text.h"
#include "connectors/formats/json/json_tree.h"

namespace millrace::connectors::elasticsearch {
namespace {

constexpr size_t kBytesAroundDocument = 64;

// A server replaces an array whole, so the maps in one do not count.
bool HasMergedMap(const Field& field) {
  const TypeKind kind = field.type.kind();
  if (kind == TypeKind::kRow) return std::ranges::any_of(field.type.children(), HasMergedMap);
  return kind == TypeKind::kMap || kind == TypeKind::kMultiset;
}

// Does to an object what the server would do if it got the later one as an update.
void Overlay(json::Tree& object, json::Tree later, UpdateStyle style) {
  constexpr auto kObject = json::Tree::Kind::kObject;
  for (json::Tree& member : later.items) {
    const auto earlier = std::ranges::find(object.items, member.key, &json::Tree::key);
    if (earlier == object.items.end()) {
      object.items.push_back(std::move(member));
    } else if (!style.assigns_columns && earlier->kind == kObject && member.kind == kObject) {
      Overlay(*earlier, std::move(member), style);
    } else {
      *earlier = std::move(member);
    }
  }
}

// One document with the effect of two in a row.
std::string Folded(std::string_view earlier, std::string_view later, UpdateStyle style) {
  if (!style.omits_nulls || earlier.empty()) return std::string(later);
  std::optional<json::Tree> object = json::Tree::Parse(earlier);
  std::optional<json::Tree> update = json::Tree::Parse(later);
  if (!object || !update) return std::string(later);
  Overlay(*object, *std::move(update), style);
  return object->ToString();
}

void AppendHeading(std::string_view verb, const Action& action, Buffer& out) {
  out.Append("{\"");
  out.Append(verb);
  out.Append(R"(":{"_index":)");
  json::AppendQuoted(action.index, out);
  if (!action.id.empty()) {
    out.Append(R"(,"_id":)");
    json::AppendQuoted(action.id, out);
  }
  out.Append("}}\n");
}

}  // namespace

UpdateStyle UpdateStyle::Of(const Format& format) {
  return {.assigns_columns = std::ranges::any_of(format.columns, HasMergedMap),
          .omits_nulls = std::get<JsonOptions>(format.options).omit_null_fields};
}

void AppendAction(const Action& action, UpdateStyle style, Buffer& out) {
  if (action.deletes) return AppendHeading("delete", action, out);
  if (action.id.empty() || action.drops_stored) {
    AppendHeading("index", action, out);
    out.Append(action.document);
  } else if (style.assigns_columns) {
    AppendHeading("update", action, out);
    out.Append(R"json({"scripted_upsert":true,"upsert":{},)json");
    out.Append(R"json("script":{"source":"ctx._source.putAll(params.row)","params":{"row":)json");
    out.Append(action.document);
    out.Append("}}}");
  } else {
    AppendHeading("update", action, out);
    out.Append(R"({"doc_as_upsert":true,"doc":)");
    out.Append(action.document);
    out.Append('}');
  }
  out.Append('\n');
}

void Bulk::Add(RowKind kind, std::string index, std::string id, std::string_view document) {
  const size_t known = size();
  Action& action = ActionFor(std::move(index), std::move(id));
  if (keeps_earlier_ && size() == known && !action.awaits_new_row) {
    action.earlier.push_back(static_cast<const Change&>(action));
    bytes_ += sizeof(Change) + action.index.size() + action.id.size() + action.document.size();
  }
  action.awaits_new_row = kind == RowKind::kUpdateBefore;
  bytes_ -= action.document.size();
  action.deletes = IsRetraction(kind);
  if (kind == RowKind::kDelete) {
    action.drops_stored = true;
    action.document.clear();
  } else if (kind != RowKind::kUpdateBefore) {
    action.document = Folded(action.document, document, style_);
  }
  bytes_ += action.document.size();
}

std::vector<Action> Bulk::Take() {
  positions_.clear();
  bytes_ = 0;
  return std::exchange(actions_, {});
}

Action& Bulk::ActionFor(std::string index, std::string id) {
  if (!id.empty()) {
    const auto [position, is_new] = positions_.try_emplace({index, id}, actions_.size());
    if (!is_new) return actions_[position->second];
  }
  bytes_ += kBytesAroundDocument + index.size() + id.size();
  actions_.push_back({{.index = std::move(index), .id = std::move(id)}});
  return actions_.back();
}

}  // namespace millrace::connectors::elasticsearch
