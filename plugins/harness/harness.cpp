// Plays TensorRT's part: takes each plugin through creation, shapes, formats, workspace, clone, serialisation
// and enqueue, and compares what it wrote with a direct call of its kernel. It runs on a GPU, and on the host.
#include <NvInferRuntime.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <list>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "../cuda/kernels.h"

using namespace nvinfer1;
using Type = DataType;
using Bytes = std::vector<char>;

extern "C" IPluginCreatorInterface* const* getCreators(int32_t& count);
extern "C" void setLoggerFinder(ILoggerFinder* finder);

#define EXPECT(condition) \
  if (!(condition)) std::fprintf(stderr, "line %d: expected %s\n", __LINE__, #condition), std::exit(1)

namespace {

struct Log final : ILogger, ILoggerFinder {
  std::string last;
  void log(Severity, const char* message) noexcept override { last = message; }
  ILogger* findLogger() override { return this; }
  bool said(const char* words) { return std::exchange(last, "").find(words) != std::string::npos; }
} logger;

struct Length final : IDimensionExpr, apiv::VDimensionExpr {
  int64_t value;
  explicit Length(int64_t value) : value(value) { mImpl = this; }
  bool isConstant() const override { return true; }
  int64_t getConstantValue() const override { return value; }
  bool isSizeTensor() const override { return false; }
};

struct Lengths final : IExprBuilder, apiv::VExprBuilder {
  std::list<Length> made;
  Lengths() { mImpl = this; }
  const IDimensionExpr* constant(int64_t value) override { return &made.emplace_back(value); }
  const IDimensionExpr* operation(DimensionOperation kind, const IDimensionExpr& a, const IDimensionExpr& b) override {
    EXPECT(kind == DimensionOperation::kPROD);
    return constant(a.getConstantValue() * b.getConstantValue());
  }
  const IDimensionExpr* declareSizeTensor(int32_t, const IDimensionExpr&, const IDimensionExpr&) override {
    EXPECT(!"no data-dependent shape");
    return nullptr;
  }
};

struct Tensor {
  Type type;
  std::vector<int64_t> shape;

  size_t count() const { return std::accumulate(shape.begin(), shape.end(), size_t(1), std::multiplies<>()); }
  size_t bytes() const { return count() * (type == Type::kHALF ? 2 : 4); }

  DynamicPluginTensorDesc describe() const {
    Dims dims{int32_t(shape.size()), {}};
    std::copy(shape.begin(), shape.end(), dims.d);
    return {{dims, type, TensorFormat::kLINEAR, 1.f}, dims, dims, dims};
  }

  // Indices are a permutation for each picture, and numbers lie between 0 and 1.
  Bytes random(std::mt19937& random) const {
    Bytes data(bytes());
    int32_t* indices = reinterpret_cast<int32_t*>(data.data());
    for (size_t i = 0; i < count(); ++i) {
      const float value = std::uniform_real_distribution<float>()(random);
      if (type == Type::kFLOAT) reinterpret_cast<float*>(data.data())[i] = value;
      if (type == Type::kHALF) reinterpret_cast<__half*>(data.data())[i] = __float2half(value);
      if (type == Type::kINT32) {
        indices[i] = i % shape[1];
        std::swap(indices[i], indices[i - random() % (indices[i] + 1)]);
      }
    }
    return data;
  }
};

class DeviceMemory {
 public:
  explicit DeviceMemory(const Bytes& content) : size_(content.size()) {
    EXPECT(cudaMalloc(&address, size_) == cudaSuccess);
    EXPECT(cudaMemcpy(address, content.data(), size_, cudaMemcpyHostToDevice) == cudaSuccess);
    EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  }
  DeviceMemory(const DeviceMemory&) = delete;
  ~DeviceMemory() { cudaFree(address); }

  Bytes read() const {
    Bytes content(size_);
    EXPECT(cudaDeviceSynchronize() == cudaSuccess);
    EXPECT(cudaMemcpy(content.data(), address, size_, cudaMemcpyDeviceToHost) == cudaSuccess);
    return content;
  }

  void* address = nullptr;

 private:
  size_t size_;
};

struct Case {
  std::string name;
  std::vector<PluginField> fields;
  std::vector<Tensor> inputs;
  Tensor output;
  std::function<int(const void* const* inputs, void* output, void* workspace)> kernel;
};

IPluginCreatorV3One& creator_of(const std::string& name) {
  int32_t count = 0;
  IPluginCreatorInterface* const* creators = getCreators(count);
  const auto found = std::find_if(creators, creators + count, [&](IPluginCreatorInterface* creator) {
    return static_cast<IPluginCreatorV3One*>(creator)->getPluginName() == name;
  });
  EXPECT(found != creators + count);
  return *static_cast<IPluginCreatorV3One*>(*found);
}

std::unique_ptr<IPluginV3> create(const std::string& name, const std::vector<PluginField>& fields) {
  const PluginFieldCollection collection{int32_t(fields.size()), fields.data()};
  return std::unique_ptr<IPluginV3>(creator_of(name).createPlugin("layer", &collection, TensorRTPhase::kBUILD));
}

IPluginV3OneRuntime& runtime_of(IPluginV3& plugin) {
  return *static_cast<IPluginV3OneRuntime*>(plugin.getCapabilityInterface(PluginCapabilityType::kRUNTIME));
}

// Gives the workspace's size.
size_t check_building(IPluginV3& plugin, const Case& test) {
  auto& core = *static_cast<IPluginV3OneCore*>(plugin.getCapabilityInterface(PluginCapabilityType::kCORE));
  EXPECT(core.getPluginName() == test.name && core.getPluginVersion() == std::string("1"));
  EXPECT(core.getPluginNamespace() == std::string("cluie"));
  auto& build = *static_cast<IPluginV3OneBuild*>(plugin.getCapabilityInterface(PluginCapabilityType::kBUILD));
  const int32_t count = test.inputs.size();
  Lengths lengths;
  std::vector<Type> types;
  std::vector<DimsExprs> shapes;
  std::vector<DynamicPluginTensorDesc> tensors;
  for (const Tensor& input : test.inputs) {
    types.push_back(input.type);
    tensors.push_back(input.describe());
    DimsExprs& shape = shapes.emplace_back(DimsExprs{});
    for (const int64_t length : input.shape) shape.d[shape.nbDims++] = lengths.constant(length);
  }
  tensors.push_back(test.output.describe());

  Type type;
  DimsExprs shape{};
  EXPECT(build.getNbOutputs() == 1);
  EXPECT(build.getOutputDataTypes(&type, 1, types.data(), count) == 0 && type == test.output.type);
  EXPECT(build.getOutputShapes(shapes.data(), count, nullptr, 0, &shape, 1, lengths) == 0);
  EXPECT(shape.nbDims == int(test.output.shape.size()));
  for (int i = 0; i < shape.nbDims; ++i) EXPECT(shape.d[i]->getConstantValue() == test.output.shape[i]);
  for (int position = 0; position <= count; ++position) {
    EXPECT(build.supportsFormatCombination(position, tensors.data(), count, 1));
    auto wrong_type = tensors, wrong_format = tensors;
    wrong_type[position].desc.type = Type::kINT8;
    wrong_format[position].desc.format = TensorFormat::kHWC8;
    EXPECT(!build.supportsFormatCombination(position, wrong_type.data(), count, 1));
    EXPECT(!build.supportsFormatCombination(position, wrong_format.data(), count, 1));
  }
  for (int input = 0; input < count; ++input) {
    auto wrong = tensors;
    wrong[input].desc.dims.nbDims += 1;
    EXPECT(build.configurePlugin(wrong.data(), count, &wrong[count], 1) != 0 && logger.said("expected"));
  }
  EXPECT(build.configurePlugin(tensors.data(), count - 1, &tensors[count], 1) != 0 && logger.said("inputs"));
  EXPECT(build.configurePlugin(tensors.data(), count, &tensors[count], 1) == 0);
  const size_t bytes = build.getWorkspaceSize(tensors.data(), count, &tensors[count], 1);
  tensors[0].desc.dims.d[1] = -1;  // a dynamic length is sized by its largest
  EXPECT(bytes > 0 && build.getWorkspaceSize(tensors.data(), count, &tensors[count], 1) == bytes);
  return bytes;
}

void check(const Case& test) {
  std::unique_ptr<IPluginV3> plugin = create(test.name, test.fields);
  EXPECT(plugin);
  plugin.reset(plugin->clone());
  const size_t workspace_bytes = check_building(*plugin, test);
  const PluginFieldCollection* stored = runtime_of(*plugin).getFieldsToSerialize();
  EXPECT(stored);
  plugin.reset(creator_of(test.name).createPlugin("layer", stored, TensorRTPhase::kRUNTIME));
  plugin.reset(runtime_of(*plugin).attachToContext(nullptr));

  std::mt19937 random(1);
  std::list<DeviceMemory> memories;
  std::vector<const void*> inputs;
  std::vector<PluginTensorDesc> descriptions;
  for (const Tensor& input : test.inputs) {
    inputs.push_back(memories.emplace_back(input.random(random)).address);
    descriptions.push_back(input.describe().desc);
  }
  const PluginTensorDesc output = test.output.describe().desc;
  DeviceMemory result(Bytes(test.output.bytes(), 1)), expected(Bytes(test.output.bytes(), 2));
  DeviceMemory workspace(Bytes(workspace_bytes, 0x7f));
  EXPECT(runtime_of(*plugin).onShapeChange(descriptions.data(), descriptions.size(), &output, 1) == 0);
  EXPECT(runtime_of(*plugin).enqueue(descriptions.data(), &output, inputs.data(), &result.address, workspace.address, nullptr) == 0);
  EXPECT(test.kernel(inputs.data(), expected.address, workspace.address) == 0);
  EXPECT(result.read() == expected.read());
  std::printf("%s in %s: ok\n", test.name.c_str(), test.inputs[0].type == Type::kHALF ? "FP16" : "FP32");
}

void check_bad_attributes() {
  const int64_t values[] = {0, -1, 33, int64_t(1) << 32 | 8};
  for (const int64_t& value : values) {
    EXPECT(!create("CluieReorder", {{"clusters", &value, PluginFieldType::kINT64, 1}}) && logger.said("expected 1 to 32"));
  }
  for (const PluginField& field : {PluginField("clusters", values, PluginFieldType::kFLOAT32, 1),
                                   PluginField("clusters", values, PluginFieldType::kINT64, 2),
                                   PluginField("clusters", nullptr, PluginFieldType::kINT64, 1)}) {
    EXPECT(!create("CluieReorder", {field}) && logger.said("not one integer"));
  }
  std::printf("bad attributes: ok\n");
}

}  // namespace

int main() {
  setLoggerFinder(&logger);
  constexpr int B = 2, H = 19, W = 37, C = 40, N = H * W;
  const int32_t clusters = 6;
  for (const Type type : {Type::kFLOAT, Type::kHALF}) {
    const bool half = type == Type::kHALF;
    const Tensor tokens{type, {B, N, C}}, picture{type, {B, H, W, C}}, order{Type::kINT32, {B, N}};
    const auto floats = [](const void* data) { return static_cast<const float*>(data); };
    check({"CluieWkv", {}, {tokens, tokens, {Type::kFLOAT, {C}}, order}, tokens, [&](auto in, void* out, void* work) {
             return cluie_cuda_wkv(in[0], in[1], floats(in[2]), static_cast<const int32_t*>(in[3]), B, N, C, half, out, nullptr, work, nullptr);
           }});
    check({"CluieReorder", {{"clusters", &clusters, PluginFieldType::kINT32, 1}}, {picture}, order, [&](auto in, void* out, void* work) {
             return cluie_cuda_reorder(in[0], B, H, W, C, clusters, half, static_cast<int32_t*>(out), nullptr, nullptr, work, nullptr);
           }});
    check({"CluieDmlp", {}, {picture, {Type::kFLOAT, {C, 5, 5}}, {Type::kFLOAT, {1}}}, picture, [&](auto in, void* out, void* work) {
             return cluie_cuda_dmlp(in[0], floats(in[1]), floats(in[2]), B, H, W, C, 5, half, out, work, nullptr);
           }});
  }
  check_bad_attributes();
}
