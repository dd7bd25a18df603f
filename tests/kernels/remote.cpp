// Makes the calls of the C interface that arrive on standard input, so that Python can test a build that it
// can't load: another processor's, or one with sanitizers. Each array gets an allocation of just its own size.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

enum Kind : char { kInteger = 'i', kFloat = 'f', kArray = 'a' };

std::vector<char> receive() {
  uint32_t length;
  if (std::fread(&length, sizeof length, 1, stdin) != 1) std::exit(0);
  std::vector<char> bytes(length);
  if (std::fread(bytes.data(), 1, length, stdin) != length) std::exit(2);
  return bytes;
}

}  // namespace

int main() {
  // On x86-64 and AArch64, integers and floats fill registers of their own, so one signature serves every function.
  using I = int64_t;
  using Function = int (*)(I, I, I, I, I, I, I, I, I, I, I, I, float, float);
  for (;;) {
    const std::vector<char> name = receive(), kinds = receive();
    I i[12] = {}, *next_integer = i;
    float f[2] = {}, *next_float = f;
    std::vector<std::vector<char>> arrays;
    for (const char kind : kinds) {
      std::vector<char> bytes = receive();
      if (kind == kFloat) std::memcpy(next_float++, bytes.data(), sizeof(float));
      if (kind == kInteger) std::memcpy(next_integer++, bytes.data(), sizeof(I));
      if (kind == kArray) *next_integer++ = reinterpret_cast<I>(arrays.emplace_back(std::move(bytes)).data());
    }
    const auto function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name.data()));
    std::putchar(0 != function(i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7], i[8], i[9], i[10], i[11], f[0], f[1]));
    for (const std::vector<char>& array : arrays) std::fwrite(array.data(), 1, array.size(), stdout);
    std::fflush(stdout);
  }
}
