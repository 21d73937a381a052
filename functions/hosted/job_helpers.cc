#include "functions/hosted/job_helpers.h"

#include "core/check.h"

namespace millrace::functions {
namespace {

thread_local TaskHelpers* helpers_of_thread = nullptr;

}  // namespace

JobHelpers::Helper& JobHelpers::Get(Language language) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Helper>& helper = helpers_[language];
  if (!helper) {
    Prepared prepared = prepare_(language);
    helper.reset(new Helper{std::move(prepared.reservation), HelperProcess(std::move(prepared.setup))});
  }
  return *helper;
}

TaskHelpers::Scope::Scope(TaskHelpers& helpers) { helpers_of_thread = &helpers; }

TaskHelpers::Scope::~Scope() {
  TaskHelpers& helpers = *std::exchange(helpers_of_thread, nullptr);
  const std::lock_guard lock(helpers.mutex_);
  helpers.links_.clear();
}

TaskHelpers& TaskHelpers::OfThisThread() {
  CHECK(helpers_of_thread != nullptr, "a function in Java or Python was opened outside a task");
  return *helpers_of_thread;
}

TaskHelpers::Link& TaskHelpers::LinkTo(Language language) {
  if (const auto known = links_.find(language); known != links_.end()) return *known->second;
  JobHelpers::Helper& helper = job_.Get(language);
  auto link = std::make_unique<Link>(Link{helper, HelperChannel(helper.process, while_waiting_)});
  const std::lock_guard lock(mutex_);
  return *links_.emplace(language, std::move(link)).first->second;
}

std::vector<FunctionMetric> TaskHelpers::Metrics() const {
  const std::lock_guard lock(mutex_);
  std::vector<FunctionMetric> metrics;
  for (const auto& [language, link] : links_) {
    std::ranges::move(link->helper.process.MetricsOf(link->channel.number()), std::back_inserter(metrics));
  }
  return metrics;
}

}  // namespace millrace::functions
