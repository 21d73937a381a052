#include "functions/hosted/helper_channel.h"

#include <poll.h>
#include <unistd.h>

#include "core/check.h"

namespace millrace::functions {
namespace {

constexpr int kMillisBetweenChecksOfCall = 50;
constexpr size_t kLargestHelperMessage = size_t{1} << 30;
constexpr size_t kFirstReadBytes = 64 << 10;

void CheckMessageSize(size_t bytes) {
  if (bytes <= kLargestHelperMessage) return;
  throw Error(Fault::kData, "the arguments or the results of one batch exceed 1 GiB");
}

}  // namespace

Buffer& HelperChannel::Begin(Request request) {
  CHECK(!is_in_call_, "a channel was used after a call on it was given up");
  request_.Resize(sizeof(uint32_t));
  request_.AppendFixed(request);
  return request_;
}

ByteReader HelperChannel::Call() {
  CheckMessageSize(request_.size());
  const auto request_bytes = static_cast<uint32_t>(request_.size() - sizeof(uint32_t));
  std::memcpy(request_.data(), &request_bytes, sizeof request_bytes);
  is_in_call_ = true;
  Send(request_.view());
  reply_.Clear();
  Await(pipes_.replies.get(), POLLIN);
  Receive(sizeof(uint32_t));
  const size_t reply_bytes = ByteReader(reply_.view()).ReadFixed<uint32_t>();
  CheckMessageSize(reply_bytes);
  Receive(sizeof(uint32_t) + reply_bytes);
  is_in_call_ = false;

  ByteReader reply(reply_.view().substr(sizeof(uint32_t)));
  if (reply.ReadFixed<uint8_t>() == 0) return reply;
  const auto fault = reply.ReadFixed<Fault>();
  const std::string message(reply.ReadSized());
  throw Error(fault, message, std::string(reply.ReadSized()));
}

void HelperChannel::Send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(pipes_.requests.get(), bytes.data(), bytes.size());
    if (count > 0) {
      bytes.remove_prefix(count);
    } else {
      Await(pipes_.requests.get(), POLLOUT);
    }
  }
}

// Reads until the reply has at least so many bytes. Nothing follows a reply, so to read ahead is safe.
void HelperChannel::Receive(size_t bytes) {
  reply_.Reserve(std::max(bytes, kFirstReadBytes));
  while (reply_.size() < bytes) {
    const ssize_t count = read(pipes_.replies.get(), reply_.data() + reply_.size(), reply_.capacity() - reply_.size());
    if (count > 0) {
      reply_.Resize(reply_.size() + count);
    } else {
      Await(pipes_.replies.get(), POLLIN);
    }
  }
}

void HelperChannel::Await(int descriptor, short event) {
  for (pollfd pipe{descriptor, event}; poll(&pipe, 1, kMillisBetweenChecksOfCall) <= 0;) {
    if (while_waiting_) while_waiting_();
    if (const std::optional<Error> ending = process_.FindEnding()) throw Error(*ending);
  }
}

}  // namespace millrace::functions
