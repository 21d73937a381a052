#include "connectors/kafka/login/ticket_cache.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <gssapi/gssapi_krb5.h>

#include "connectors/kafka/login/kerberos_settings.h"
#include "core/error.h"

namespace millrace::connectors::kafka {

TicketCache::TicketCache(const KerberosLogin& login)
    : login_(login.is_of_process ? KerberosLoginOfProcess() : login), context_(nullptr, krb5_free_context) {
  krb5_context context = nullptr;
  Check(krb5_init_context(&context));
  context_.reset(context);
  if (!login_.keytab.empty()) {
    Check(krb5_cc_new_unique(context, "MEMORY", nullptr, &cache_));
  } else if (!login_.ticket_cache.empty()) {
    Check(krb5_cc_resolve(context, ("FILE:" + login_.ticket_cache).c_str(), &cache_));
  } else {
    Check(krb5_cc_default(context, &cache_));
  }
  name_ = fmt::format("{}:{}", krb5_cc_get_type(context, cache_), krb5_cc_get_name(context, cache_));
}

TicketCache::~TicketCache() {
  if (login_.keytab.empty()) {
    krb5_cc_close(context_.get(), cache_);
  } else {
    krb5_cc_destroy(context_.get(), cache_);
  }
}

void TicketCache::Refresh() {
  const std::lock_guard lock(mutex_);
  if (login_.keytab.empty()) {
    CheckOwner();
  } else if (WallTime::Now() >= renew_at_) {
    LogInWithKeytab();
  }
}

void TicketCache::UseOnThisThread() const {
  OM_uint32 detail = 0;
  if (gss_krb5_ccache_name(&detail, name_.c_str(), nullptr) != GSS_S_COMPLETE) throw std::bad_alloc();
}

void TicketCache::LogInWithKeytab() {
  krb5_context context = context_.get();
  krb5_principal principal = nullptr;
  Check(krb5_parse_name(context, login_.principal.c_str(), &principal));
  const absl::Cleanup free_principal = [&] { krb5_free_principal(context, principal); };

  krb5_keytab keytab = nullptr;
  Check(krb5_kt_resolve(context, ("FILE:" + login_.keytab).c_str(), &keytab));
  const absl::Cleanup close_keytab = [&] { krb5_kt_close(context, keytab); };
  Check(krb5_kt_have_content(context, keytab));

  krb5_get_init_creds_opt* options = nullptr;
  Check(krb5_get_init_creds_opt_alloc(context, &options));
  const absl::Cleanup free_options = [&] { krb5_get_init_creds_opt_free(context, options); };
  Check(krb5_get_init_creds_opt_set_out_ccache(context, options, cache_));

  krb5_creds ticket{};
  Check(krb5_get_init_creds_keytab(context, &ticket, principal, keytab, 0, nullptr, options));
  const Millis lifetime = Millis{1000} * (static_cast<uint32_t>(ticket.times.endtime) - ticket.times.authtime);
  renew_at_ = WallTime::Now() + lifetime / 2;
  krb5_free_cred_contents(context, &ticket);
}

// GSSAPI would log in as whoever the cache belongs to.
void TicketCache::CheckOwner() {
  krb5_context context = context_.get();
  krb5_principal owner = nullptr;
  Check(krb5_cc_get_principal(context, cache_, &owner));
  const absl::Cleanup free_owner = [&] { krb5_free_principal(context, owner); };
  if (login_.principal.empty()) return;

  krb5_principal wanted = nullptr;
  Check(krb5_parse_name(context, login_.principal.c_str(), &wanted));
  const absl::Cleanup free_wanted = [&] { krb5_free_principal(context, wanted); };
  if (!krb5_principal_compare(context, owner, wanted)) Check(KRB5_PRINC_NOMATCH);
}

void TicketCache::Check(krb5_error_code code) const {
  if (code == 0) return;
  const char* reason = krb5_get_error_message(context_.get(), code);
  const std::string whom = login_.principal.empty() ? "" : " for " + Sample(login_.principal);
  const std::string message = fmt::format("cannot get a Kerberos ticket{}: {}", whom, reason);
  krb5_free_error_message(context_.get(), reason);
  if (code == KRB5_KDC_UNREACH || code == KRB5_REALM_CANT_RESOLVE || code == KRB5KDC_ERR_SVC_UNAVAILABLE) {
    throw Error(Fault::kTransient, message,
                "check the realm's kdc in /etc/krb5.conf, or in the file KRB5_CONFIG names");
  }
  throw Error(Fault::kEnvironment, message,
              login_.keytab.empty()
                  ? "name a keytab in 'properties.sasl.jaas.config' or with -D security.kerberos.login.keytab, or run "
                    "kinit; for another login than Kerberos, set 'properties.sasl.mechanism'"
                  : "check the principal, the keytab and /etc/krb5.conf");
}

}  // namespace millrace::connectors::kafka
