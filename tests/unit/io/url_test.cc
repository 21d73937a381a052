#include "io/url.h"

#include <gmock/gmock.h>

#include "io/url_parser.h"

namespace millrace {
namespace {

using testing::ElementsAre;

TEST(Url, EveryByteSurvivesEncoding) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(PercentDecoded(PercentEncoded(bytes)), bytes);
  EXPECT_EQ(PercentEncoded("a/b c~"), "a%2Fb%20c~");
}

TEST(Url, WhatIsNoEscapeStandsForItself) { EXPECT_EQ(PercentDecoded("50% a+b %41 %zz é#%4"), "50% a+b A %zz é#%4"); }

TEST(Url, IsTakenApart) {
  const ParsedUrl url = ParseUrl("HTTPS://me:p%40s/s@#w@[::1]:8081/a%20b?c").value();
  EXPECT_EQ(url.scheme, "https");
  EXPECT_EQ(url.user_info, "me:p@s/s@#w");
  EXPECT_EQ(url.host, "::1");
  EXPECT_TRUE(url.host_is_address);
  EXPECT_EQ(url.port, "8081");
  EXPECT_EQ(url.resource, "/a%20b?c");
  EXPECT_EQ(url.without_user, "HTTPS://[::1]:8081/a%20b?c");
  for (const char* text : {"", "host", "http://", "http://a b", "http://a:port", "me@http://"}) {
    EXPECT_FALSE(ParseUrl(text)) << text;
  }
}

TEST(Url, AHostAndPortComeAlone) {
  EXPECT_EQ(ParseHostAndPort("my_db:5432").value().host, "my_db");
  EXPECT_FALSE(ParseHostAndPort("127.0.0.1.site.test").value().host_is_address);
  for (const char* text : {"", "me@host", "host/", "host?", "host#"}) EXPECT_FALSE(ParseHostAndPort(text)) << text;
}

TEST(Url, ATargetIsSplitBeforeItIsDecoded) {
  const RequestTarget target = ParseRequestTarget("//jobs/a%2Fb+c/?g%65t=x%26y+z%2B&&flag&n=1&n=2=[3]").value();
  EXPECT_THAT(target.segments, ElementsAre("jobs", "a/b+c"));
  EXPECT_EQ(target.query, (OptionMap{{"get", "x&y z+"}, {"flag", ""}, {"n", "2=[3]"}}));
  EXPECT_FALSE(ParseRequestTarget("jobs"));
  EXPECT_TRUE(ParseQuery("").empty());
}

}  // namespace
}  // namespace millrace
