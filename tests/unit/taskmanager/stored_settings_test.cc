#include <gtest/gtest.h>

#include "core/settings/job_settings.h"
#include "proto/convert.h"

namespace millrace {
namespace {

Millis BufferTimeoutOfJobWith(const std::string& key, const std::string& value) {
  google::protobuf::Map<std::string, std::string> stored;
  stored[key] = value;
  return FromProto(stored).Get(setting::kBufferTimeout);
}

TEST(StoredSettings, ASettingThatAnEarlierReleasePassedOverTakesEffectUnlessItIsInvalid) {
  EXPECT_EQ(BufferTimeoutOfJobWith("execution.buffer-timeout", "5 ms"), 5ms);
  EXPECT_EQ(BufferTimeoutOfJobWith("execution.buffer-timeout.interval", "-1"), 20ms);
}

}  // namespace
}  // namespace millrace
