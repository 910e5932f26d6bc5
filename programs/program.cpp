#include "sporeling/programs/program.h"

#include "sporeling/ops/copy.h"

namespace sporeling {

std::vector<std::byte> bytes_of(const Tensor& x) {
  std::vector<std::byte> bytes(x.nbytes());
  to_host(x, bytes.data());
  return bytes;
}

}  // namespace sporeling
