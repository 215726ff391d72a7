// How chunks and fields are laid out, for the writer and the reader.
#pragma once

#include <bit>
#include <iterator>
#include <optional>
#include <protozero/varint.hpp>
#include <stdexcept>
#include <type_traits>

#include "core/recording/records.h"

namespace skewless::recording {

static_assert(std::endian::native == std::endian::little, "headers are copied to and from the file as they are");

inline constexpr std::string_view kMagic = "SKEWLESS";
inline constexpr std::uint32_t kFormatVersion = 1;

enum class ChunkKind : std::uint32_t { records = 1, stacks = 2, samples = 3 };

struct ChunkHeader {
  ChunkKind kind;
  std::uint32_t size;  // of the zstd frame that follows
};

inline constexpr std::size_t kLargestChunk = 64 * kMiB;  // compressed or not
inline constexpr std::size_t kLongestList = 1 << 20;
inline constexpr std::uint32_t kMostCpus = 8192;
inline constexpr Nanos kCostUnit = 16;

enum StackColumn { kCallerDistance, kFrame, kStackColumns };
enum SampleColumn {
  kCpu,
  kTimeStep,
  kThread,
  kStack,
  kFlags,
  kPeriods,
  kWalkCost,
  kRingCost,
  kEvent,
  kBlock,
  kBytes,
  kSampleColumns
};
// The later ones may be absent or empty, and are then 0 in every row.
inline constexpr std::size_t kRequiredSampleColumns = kEvent;
enum SampleFlag { kInKernelFlag = 1, kFollowsFlag = 2, kStateShift = 2, kStateMask = 3, kEndShift = 4 };

template <typename T>
inline constexpr bool kIsList = false;
template <typename T>
inline constexpr bool kIsList<std::vector<T>> = true;

inline void put_number(std::string& out, std::uint64_t number) {
  if (number < 0x80) return out.push_back(static_cast<char>(number));
  char bytes[protozero::max_varint_length];
  out.append(bytes, static_cast<std::size_t>(protozero::add_varint_to_buffer(bytes, number)));
}

template <typename T>
void put(std::string& out, T& value) {
  if constexpr (std::is_signed_v<T>) {
    put_number(out, protozero::encode_zigzag64(value));
  } else if constexpr (std::is_scalar_v<T>) {
    put_number(out, static_cast<std::uint64_t>(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    put_number(out, value.size());
    out += value;
  } else if constexpr (kIsList<T>) {
    put_number(out, value.size());
    for (auto& element : value) put(out, element);
  } else {
    std::string body;
    std::apply([&](auto&... field) { (put(body, field), ...); }, value.fields());
    put(out, body);
  }
}

// What is wrong with a chunk.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* otherwise) {
  if (!condition) throw Malformed(otherwise);
}

inline std::uint64_t take_long_number(std::string_view& in) {
  try {
    const char* at = in.data();
    const std::uint64_t number = protozero::decode_varint(&at, in.data() + in.size());
    in.remove_prefix(static_cast<std::size_t>(at - in.data()));
    return number;
  } catch (const protozero::exception&) {
    throw Malformed("a number is cut short");
  }
}

// Most numbers are one byte, and there are millions.
[[gnu::always_inline]] inline std::uint64_t take_number(std::string_view& in) {
  if (in.empty() || (in.front() & 0x80) != 0) return take_long_number(in);
  const auto number = static_cast<std::uint8_t>(in.front());
  in.remove_prefix(1);
  return number;
}

[[gnu::always_inline]] inline std::uint64_t take_number(std::string_view& in, std::uint64_t largest) {
  const std::uint64_t number = take_number(in);
  if (number > largest) throw Malformed("a number is out of range");
  return number;
}

inline std::string_view take_bytes(std::string_view& in) {
  const std::uint64_t size = take_number(in);
  if (size > in.size()) throw Malformed("a field runs past its end");
  const std::string_view bytes = in.substr(0, size);
  in.remove_prefix(size);
  return bytes;
}

// The last value of each enum, and what is read in place of a later one.
template <typename Enum>
struct EnumRange {
  Enum last;
  std::optional<Enum> substitute;  // without one, the record is passed over
};
constexpr EnumRange<Architecture> range_of(Architecture) { return {Architecture::arm64, Architecture::x86_64}; }
constexpr EnumRange<UnwindMode> range_of(UnwindMode) { return {UnwindMode::leaf, UnwindMode::automatic}; }
constexpr EnumRange<Engine> range_of(Engine) { return {Engine::perf, Engine::perf}; }
constexpr EnumRange<Clock> range_of(Clock) { return {Clock::tick, Clock::timer}; }
constexpr EnumRange<ModuleKind> range_of(ModuleKind) { return {ModuleKind::script, ModuleKind::unmapped}; }
constexpr EnumRange<StackEnd> range_of(StackEnd) { return {static_cast<StackEnd>(SKL_END_COUNT - 1), SKL_END_UNKNOWN}; }
constexpr EnumRange<SymbolStatus> range_of(SymbolStatus) { return {SymbolStatus::not_mapped, SymbolStatus::no_symbol}; }
constexpr EnumRange<Language> range_of(Language) { return {Language::erlang, Language::other}; }
constexpr EnumRange<WakerKind> range_of(WakerKind) { return {WakerKind::interrupt, WakerKind::unknown}; }
constexpr EnumRange<MarkerPhase> range_of(MarkerPhase) { return {MarkerPhase::end}; }
constexpr EnumRange<LossKind> range_of(LossKind) { return {LossKind::unanswered}; }
constexpr EnumRange<Watched> range_of(Watched) { return {Watched::managed}; }

// What a record had that a later version of skewless must have written.
enum class UnknownValue : std::uint8_t { none, substituted, unusable };

template <typename Enum>
Enum to_enum(std::uint64_t number, UnknownValue& unknown) {
  constexpr EnumRange<Enum> kRange = range_of(Enum{});
  if (number <= static_cast<std::uint64_t>(kRange.last)) return static_cast<Enum>(number);
  unknown = std::max(unknown, kRange.substitute ? UnknownValue::substituted : UnknownValue::unusable);
  return kRange.substitute.value_or(Enum{});
}

// Over 70 years, and small enough that sums and differences of a few times cannot overflow.
inline constexpr std::uint64_t kLargestSigned = std::uint64_t{1} << 61;

template <typename T>
void take(std::string_view& in, T& value, UnknownValue& unknown) {
  if constexpr (std::is_enum_v<T>) {
    value = to_enum<T>(take_number(in), unknown);
  } else if constexpr (std::is_signed_v<T>) {
    const std::uint64_t largest = sizeof(T) == 8 ? 2 * kLargestSigned : UINT32_MAX;
    value = static_cast<T>(protozero::decode_zigzag64(take_number(in, largest)));
  } else if constexpr (std::is_scalar_v<T>) {
    value = static_cast<T>(take_number(in, std::numeric_limits<T>::max()));
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = take_bytes(in);
  } else if constexpr (kIsList<T>) {
    value.resize(take_number(in, std::min(in.size(), kLongestList)));
    for (auto& element : value) take(in, element, unknown);
  } else {
    // Fields that an older writer lacked keep their defaults, and those that a newer one added are passed over.
    std::string_view body = take_bytes(in);
    std::apply([&](auto&... field) { ((body.empty() ? void() : take(body, field, unknown)), ...); }, value.fields());
  }
}

}  // namespace skewless::recording
