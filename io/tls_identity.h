#pragma once

#include <boost/asio/ssl/context.hpp>
#include <string>

#include "core/time/clock.h"

namespace millrace {

// A server's certificate and key, read again when their files change. Used by one thread.
class TlsIdentity {
 public:
  // Throws if the files cannot be read or do not belong together.
  TlsIdentity(std::string certificate, std::string key);

  // A stream that was made from it keeps its certificate, also after a later call.
  boost::asio::ssl::context& Current();

 private:
  using FileTimes = std::pair<WallTime, WallTime>;  // When the certificate and the key were last modified.

  FileTimes LastChange() const;
  boost::asio::ssl::context Load() const;

  std::string certificate_;
  std::string key_;
  FileTimes loaded_change_;
  boost::asio::ssl::context context_;
};

}  // namespace millrace
