package config

import "cmp"

// Prebuilt configures the download of toolchains with assertions.
type Prebuilt struct {
	// URL replaces Compiler Explorer's bucket with a mirror of it.
	URL string `toml:"url"`
	// Nightly lists the toolchains that the daemon keeps current. If the key is absent, those are the installed trunks.
	Nightly *[]string `toml:"nightly"`
	// DownloadGigabytes limits one archive, and KeepGigabytes all unpacked versions together.
	DownloadGigabytes uint `toml:"download_gigabytes"`
	KeepGigabytes     uint `toml:"keep_gigabytes"`
}

// Limits returns the limits on one archive and on all unpacked versions, in bytes.
func (p Prebuilt) Limits() (maxArchiveBytes, maxKeptBytes int64) {
	return int64(cmp.Or(p.DownloadGigabytes, 4)) << 30, int64(cmp.Or(p.KeepGigabytes, 40)) << 30
}

func (p Prebuilt) validate() error {
	if p.URL == "" {
		return nil
	}
	// Nothing but TLS authenticates the programs in an archive.
	return checkURL("prebuilt.url", p.URL)
}
