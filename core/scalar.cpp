#include "sporeling/core/scalar.h"

#include "sporeling/core/error.h"

namespace sporeling {

Scalar Scalar::load_complex(const void* address, DType dtype) {
  const DType part = part_type(dtype);
  const std::byte* second = static_cast<const std::byte*>(address) + item_size(part);
  return complex(load(address, part).as<double>(), load(second, part).as<double>());
}

void Scalar::store_complex(void* address, DType dtype) const {
  const DType part = part_type(dtype);
  real().store(address, part);
  Scalar(imag()).store(static_cast<std::byte*>(address) + item_size(part), part);
}

void Scalar::fail_not_real() const {
  fail<TypeError>("Scalar", "a real number is needed here, but got ", real_, imag() < 0 ? "" : "+",
                  imag(), "j");
}

}  // namespace sporeling
