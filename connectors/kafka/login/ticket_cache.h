#pragma once

#include <krb5/krb5.h>

#include <memory>
#include <mutex>
#include <string>

#include "connectors/kafka/login/login.h"

namespace millrace::connectors::kafka {

// The Kerberos tickets of one Kafka client. With a keytab they are in a cache of its own, in memory, so that clients
// with different principals share nothing. Without one they are in a cache that kinit keeps. Safe from any thread.
class TicketCache {
 public:
  explicit TicketCache(const KerberosLogin& login);
  TicketCache(const TicketCache&) = delete;
  ~TicketCache();

  // Makes sure of a ticket-granting ticket. Throws kTransient if no KDC answers, and otherwise kEnvironment.
  void Refresh();
  // Makes GSSAPI use this cache on the calling thread.
  void UseOnThisThread() const;

 private:
  void LogInWithKeytab();
  void CheckOwner();
  void Check(krb5_error_code code) const;

  const KerberosLogin login_;
  std::mutex mutex_;
  std::unique_ptr<std::remove_pointer_t<krb5_context>, decltype(&krb5_free_context)> context_;
  krb5_ccache cache_ = nullptr;
  std::string name_;
  WallTime renew_at_;
};

}  // namespace millrace::connectors::kafka
