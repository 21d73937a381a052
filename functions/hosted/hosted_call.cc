#include "functions/hosted/hosted_call.h"

#include <fmt/format.h>

#include "core/check.h"
#include "functions/base64.h"

namespace millrace::functions {
namespace {

// Job graphs are stored, so the number is the version of what follows.
constexpr std::string_view kHostedKeyPrefix = "hosted-1:";

class HostedScalar final : public OpenFunction {
 public:
  explicit HostedScalar(HostedInstance instance) : instance_(std::move(instance)) {}

  void Evaluate(std::span<const ColumnPtr> args, size_t rows, Column& out) override {
    Buffer& request = instance_.Begin(Request::kEvaluate);
    request.AppendVarint(rows);
    for (const ColumnPtr& arg : args) arg->Serialize(request);
    ByteReader reply = instance_.Call();
    ReadWireColumn(reply, rows, out);
  }

 private:
  HostedInstance instance_;
};

}  // namespace

Buffer& HostedInstance::Begin(Request request) const {
  Buffer& rest = link.channel.Begin(request);
  rest.AppendVarint(number);
  return rest;
}

ByteReader HostedInstance::Call() const try { return link.channel.Call(); } catch (const Error& error) {
  throw error.Within(subject + " failed");
}

bool HostedCall::IsKey(std::string_view key) { return key.starts_with(kHostedKeyPrefix); }

std::shared_ptr<const HostedCall> HostedCall::OfKey(std::string_view key) {
  Buffer bytes;
  CHECK(DecodeBase64(key.substr(kHostedKeyPrefix.size()), bytes), "the key of a call is damaged");
  ByteReader in(bytes.view());
  const auto language = in.ReadFixed<Language>();
  const std::string_view question = in.ReadSized();
  return std::make_shared<const HostedCall>(language, question, in.rest());
}

HostedCall::HostedCall(Language language, std::string_view question, std::string_view answer)
    : language_(language), question_(question), answer_(answer) {
  Buffer key;
  key.AppendFixed(language);
  key.AppendSized(question);
  key.Append(answer);
  signature_.key = std::string(kHostedKeyPrefix) + Base64Of(key.view());

  ByteReader in(answer);
  std::vector<Field> parameters;
  for (uint64_t count = in.ReadVarint(); count > 0; --count) {
    const uint64_t place_from_one = in.ReadVarint();
    places_.push_back(place_from_one > 0 ? std::optional(place_from_one - 1) : std::nullopt);
    parameters.push_back({fmt::format("f{}", parameters.size()), ReadWireType(in)});
  }
  signature_.arguments = Type::Row(std::move(parameters));
  signature_.result = ReadWireType(in);
  signature_.is_deterministic = in.ReadFixed<uint8_t>() != 0;
  signature_.retracts = in.ReadFixed<uint8_t>() != 0;
  signature_.merges = in.ReadFixed<uint8_t>() != 0;
  signature_.accumulator = in.ReadSized();
}

HostedInstance HostedCall::OpenInstance(std::string_view name) const {
  TaskHelpers& helpers = TaskHelpers::OfThisThread();
  TaskHelpers::Link& link = helpers.LinkTo(language_);
  const auto [call, is_new] =
      link.open_calls.try_emplace(fmt::format("{}@{}", name, signature_.key), link.last_instance + 1);
  HostedInstance instance{link, call->second, fmt::format("the function {}", name)};
  if (!is_new) return instance;
  ++link.last_instance;
  Buffer& request = instance.Begin(Request::kOpen);
  request.AppendVarint(helpers.subtask().index);
  request.AppendVarint(helpers.subtask().count);
  request.Append(question_);
  if (instance.Call().rest() != answer_) {
    throw Error(Fault::kEnvironment, fmt::format("the function {} has other types here than it was planned with", name),
                "its types must follow from its code and its arguments alone");
  }
  return instance;
}

std::unique_ptr<OpenFunction> HostedCall::Open(std::string_view name) const {
  return std::make_unique<HostedScalar>(OpenInstance(name));
}

std::unique_ptr<AggregateFunction> HostedCall::OpenAggregate(std::string_view name) const {
  return MakeHostedAggregate(OpenInstance(name));
}

}  // namespace millrace::functions
