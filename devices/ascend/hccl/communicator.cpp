#include "sporeling/devices/ascend/hccl/communicator.h"

#include <dlfcn.h>

#include <filesystem>
#include <vector>

#include "sporeling/devices/ascend/card.h"
#include "sporeling/ops/copy.h"

namespace sporeling::ascend {
namespace {

using Handle = void*;
using Result = int;
enum class DataType : int { Int8 = 0, Float32 = 4 };
enum class Reduction : int { Sum = 0, Product = 1 };
constexpr int kDeterministic = 0;
constexpr size_t kRootInfoBytes = 4108;

/// They lie beside AscendCL, and only a job of several ranks needs them.
std::vector<void*> open_libraries() {
  Dl_info runtime{};
  dladdr(acl::init.address(), &runtime);
  const auto folder = std::filesystem::path(runtime.dli_fname).parent_path();
  void* const collectives = dlopen((folder / "libhccl.so").c_str(), RTLD_LAZY);
  if (collectives == nullptr) fail<Error>("HCCL", "CANN's libhccl.so must load, but ", dlerror());
  // Releases after 8.1 have the communicators' functions here.
  void* const communicators = dlopen((folder / "libhcomm.so").c_str(), RTLD_LAZY);
  return communicators != nullptr ? std::vector{collectives, communicators}
                                  : std::vector{collectives};
}

void* find(const char* name) {
  static const auto* const libraries = new std::vector(open_libraries());
  for (void* library : *libraries) {
    if (void* found = dlsym(library, name)) return found;
  }
  fail<Error>("HCCL", "CANN must provide ", name, ", but the one installed does not");
}

template <class... Parameters>
struct Function {
  /// Other threads may use the interpreter meanwhile, since HCCL can wait for a connection.
  void operator()(Device& card, Parameters... arguments) const {
    auto work = [&] {
      const Card::Lock lock = static_cast<Card&>(card).enter();
      const Result result = reinterpret_cast<Result (*)(Parameters...)>(find(name))(arguments...);
      if (result == 0) return;
      fail<Error>("HCCL", name, " failed on ", card.name(), " with error ", result, ": ",
                  acl::take_message());
    };
    detail::host_hooks.run_unlocked([](void* task) { (*static_cast<decltype(work)*>(task))(); },
                                    &work);
  }

  const char* name;
};

using Reducing = Function<void*, void*, uint64_t, DataType, Reduction, Handle, acl::Stream>;

constexpr Function<void*> kGetRootInfo{"HcclGetRootInfo"};
constexpr Function<uint32_t, const void*, uint32_t, Handle*> kInitRootInfo{"HcclCommInitRootInfo"};
constexpr Function<const char*, uint32_t, Handle*> kInitClusterInfo{"HcclCommInitClusterInfo"};
constexpr Function<Handle, uint32_t*> kGetRankSize{"HcclGetRankSize"};
constexpr Function<Handle> kDestroy{"HcclCommDestroy"};
constexpr Function<int, int32_t> kSetConfig{"HcclSetConfig"};
constexpr Reducing kAllReduce{"HcclAllReduce"};
constexpr Reducing kReduceScatter{"HcclReduceScatter"};
constexpr Function<void*, void*, uint64_t, DataType, Handle, acl::Stream> kAllGather{
    "HcclAllGather"};
constexpr Function<void*, uint64_t, DataType, uint32_t, Handle, acl::Stream> kBroadcast{
    "HcclBroadcast"};
constexpr Function<const void*, uint64_t, DataType, const void*, uint64_t, DataType, Handle,
                   acl::Stream>
    kAllToAll{"HcclAlltoAll"};

Device& require_card(Device& device) {
  if (device.kind() != DeviceKind::Ascend) {
    fail<ValueError>("HCCL", "the device must be an Ascend card, but got ", device.name());
  }
  return device;
}

acl::Stream stream_of(const Tensor& x) { return Card::of(x).stream(); }

}  // namespace

std::string Communicator::invitation(Device& card) {
  std::string root_info(kRootInfoBytes, '\0');
  kGetRootInfo(require_card(card), root_info.data());
  return root_info;
}

Communicator Communicator::invited(Device& card, const std::string& invitation, uint32_t size,
                                   uint32_t rank) {
  if (invitation.size() != kRootInfoBytes) {
    fail<ValueError>("HCCL", "root info has ", kRootInfoBytes, " bytes, but got ",
                     invitation.size());
  }
  Communicator joined(require_card(card));
  kInitRootInfo(card, size, invitation.data(), rank, &joined.handle_);
  joined.size_ = size;
  return joined;
}

Communicator Communicator::listed(Device& card, const std::string& table_path, uint32_t rank) {
  Communicator joined(require_card(card));
  kInitClusterInfo(card, table_path.c_str(), rank, &joined.handle_);
  uint32_t size = 0;
  kGetRankSize(card, joined.handle_, &size);
  joined.size_ = size;
  return joined;
}

void Communicator::announce(const Tensor& x) const {
  if (handle_ == nullptr) fail<Error>("HCCL", "the group has been destroyed");
  if (&x.device() != card_ || !x.is_contiguous()) {
    fail<ValueError>("HCCL", "a tensor must be contiguous and on ", card_->name(), ", but got ",
                     "strides ", x.strides(), " on ", x.device().name());
  }
  // No op stands for an exchange, so a trace must learn that the values leave it.
  detail::host_read(x, true);
}

Tensor Communicator::reduce(const Tensor& x, bool multiply, bool scatter) const {
  announce(x);
  if (x.dtype() != DType::Float32) {
    fail<TypeError>("HCCL", "only Float32 is reduced, but got ", x.dtype());
  }
  Shape shape = x.shape();
  if (scatter && !shape.empty()) shape[0] /= size_;
  const Tensor result = Tensor::empty(shape, x.dtype(), *card_);
  if (result.numel() == 0) return result;
  // Only at a change, so that HCCL_DETERMINISTIC holds for a program that says nothing.
  static constinit std::atomic<bool> is_deterministic = false;
  if (const bool wanted = Card::deterministic; is_deterministic.exchange(wanted) != wanted) {
    kSetConfig(*card_, kDeterministic, static_cast<int32_t>(wanted));
  }
  (scatter ? kReduceScatter : kAllReduce)(
      *card_, x.data(), result.data(), result.numel(), DataType::Float32,
      multiply ? Reduction::Product : Reduction::Sum, handle_, stream_of(x));
  return result;
}

// The other three move bytes, since HCCL has no booleans or complex numbers.
Tensor Communicator::gather(const Tensor& x) const {
  announce(x);
  Shape shape = x.shape();
  shape.insert(0, size_);
  const Tensor result = Tensor::empty(shape, x.dtype(), *card_);
  if (x.numel() == 0) return result;
  kAllGather(*card_, x.data(), result.data(), x.nbytes(), DataType::Int8, handle_, stream_of(x));
  return result;
}

Tensor Communicator::exchange(const Tensor& x) const {
  announce(x);
  const Tensor result = Tensor::empty(x.shape(), x.dtype(), *card_);
  if (x.numel() == 0) return result;
  const uint64_t share = x.nbytes() / size_;
  kAllToAll(*card_, x.data(), share, DataType::Int8, result.data(), share, DataType::Int8, handle_,
            stream_of(x));
  return result;
}

void Communicator::broadcast(const Tensor& x, uint32_t root) const {
  announce(x);
  if (x.numel() == 0) return;
  kBroadcast(*card_, x.data(), x.nbytes(), DataType::Int8, root, handle_, stream_of(x));
}

void Communicator::close() {
  if (handle_ == nullptr) return;
  std::exception_ptr fault;
  try {
    card_->synchronize();
  } catch (const Error&) {
    fault = std::current_exception();
  }
  kDestroy(*card_, std::exchange(handle_, nullptr));
  if (fault) std::rethrow_exception(fault);
}

}  // namespace sporeling::ascend
