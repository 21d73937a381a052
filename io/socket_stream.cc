#include "io/socket_stream.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "io/file.h"

namespace millrace {
namespace {

constexpr size_t kChunkBytes = 16 << 10;

[[noreturn]] void ThrowUnusable(std::string_view what, const std::string& path) {
  const unsigned long code = ERR_get_error();
  const char* reason = ERR_reason_error_string(code);
  const std::string cause =
      ERR_SYSTEM_ERROR(code) ? std::generic_category().message(ERR_GET_REASON(code)) : (reason ? reason : "not valid");
  ERR_clear_error();
  throw Error(Fault::kEnvironment, fmt::format("cannot use the {} {}: {}", what, path, cause),
              "give a certificate and its own key, both in PEM, and the key without a password");
}

}  // namespace

TlsIdentity::TlsIdentity(std::string certificate, std::string key)
    : certificate_(std::move(certificate)), key_(std::move(key)), loaded_change_(LastChange()) {
  Load();
}

ssl_ctx_st* TlsIdentity::Current() {
  try {
    if (const Millis change = LastChange(); std::exchange(loaded_change_, change) != change) Load();
  } catch (const Error& error) {
    log::Warning("{}; the earlier certificate stays in use", error.what());
  }
  return context_.get();
}

Millis TlsIdentity::LastChange() const {
  const auto modified = [](const std::string& path) {
    return LocalFileSystem().Stat(path).value_or(FileInfo()).modified;
  };
  return modified(certificate_) + modified(key_);
}

void TlsIdentity::Load() {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) ThrowUnusable("certificate", certificate_);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });  // Or it asks the terminal.
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_.c_str()) != 1) {
    ThrowUnusable("certificate", certificate_);
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), key_.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    ThrowUnusable("key", key_);
  }
  context_ = std::move(context);
}

SocketStream::SocketStream(int socket, TlsIdentity* tls)
    : socket_(socket), tls_(tls != nullptr ? SSL_new(tls->Current()) : nullptr) {
  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  if (tls == nullptr) return;
  if (tls_ == nullptr || SSL_set_fd(tls_, socket_) != 1) {
    Interrupt();
  } else {
    SSL_set_accept_state(tls_);
  }
}

SocketStream::~SocketStream() {
  SSL_free(tls_);
  close(socket_);
}

bool SocketStream::Receive(std::string& onto, Millis deadline) {
  std::array<char, kChunkBytes> chunk;
  while (SteadyMillis() < deadline) {
    const long count =
        tls_ != nullptr ? SSL_read(tls_, chunk.data(), chunk.size()) : recv(socket_, chunk.data(), chunk.size(), 0);
    if (count > 0) {
      onto.append(chunk.data(), count);
      return true;
    }
    if (!AwaitRetry(count, POLLIN, deadline)) break;
  }
  return false;
}

bool SocketStream::Send(std::string_view bytes, Millis deadline) {
  while (!bytes.empty()) {
    const long count = tls_ != nullptr
                           ? SSL_write(tls_, bytes.data(), static_cast<int>(std::min(bytes.size(), kChunkBytes)))
                           : send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count > 0) {
      bytes.remove_prefix(count);
    } else if (!AwaitRetry(count, POLLOUT, deadline)) {
      return false;
    }
  }
  return true;
}

void SocketStream::Finish(Millis deadline) {
  if (tls_ != nullptr && SSL_is_init_finished(tls_) != 0) SSL_shutdown(tls_);
  ERR_clear_error();
  shutdown(socket_, SHUT_WR);
  std::array<char, kChunkBytes> chunk;
  while (Await(POLLIN, deadline) && recv(socket_, chunk.data(), chunk.size(), 0) > 0) continue;
}

void SocketStream::Interrupt() const { shutdown(socket_, SHUT_RDWR); }

bool SocketStream::Await(short events, Millis deadline) const {
  pollfd wanted{socket_, events, 0};
  const Millis wait = deadline - SteadyMillis();
  return wait > 0 && TEMP_FAILURE_RETRY(poll(&wanted, 1, static_cast<int>(wait))) > 0;
}

bool SocketStream::AwaitRetry(long result, short events, Millis deadline) const {
  if (tls_ == nullptr) return result < 0 && (errno == EAGAIN || errno == EINTR) && Await(events, deadline);
  const int cause = SSL_get_error(tls_, static_cast<int>(result));
  ERR_clear_error();
  if (cause == SSL_ERROR_WANT_READ) return Await(POLLIN, deadline);
  return cause == SSL_ERROR_WANT_WRITE && Await(POLLOUT, deadline);
}

}  // namespace millrace
