// OpenTelemetry's profiles signal, as of version 1.11 of the protocol. A ProfilesData, as a file holds it, has the
// fields of an ExportProfilesServiceRequest.
#pragma once

#include <memory>

#include "read/formats/formats.h"

namespace skewless::formats {

// One message for all the profiles. They need their timelines.
std::unique_ptr<Stream> open_otlp(Sink sink, const Options& options);

// Messages that each stand alone, and end with the sample that takes them past `bytes`. None if there is no sample.
// `service_name` is for what has neither a label of that name nor, if it is empty, a container or a service.
void write_otlp_requests(const profile::Profile& profile, const std::string& service_name, std::size_t bytes,
                         const std::function<void(std::string_view)>& take);

}  // namespace skewless::formats
