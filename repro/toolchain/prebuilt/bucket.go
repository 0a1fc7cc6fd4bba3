package prebuilt

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro/toolchain"
)

// DefaultURL is the address of Compiler Explorer's public S3 bucket.
const DefaultURL = "https://s3.amazonaws.com/compiler-explorer"

// An archive's key is keyPrefix + its version's name + keySuffix.
const (
	keyPrefix = "opt/"
	keySuffix = ".tar.xz"
)

// An archive is one object of the bucket's listing.
type archive struct {
	Key  string
	Size int64
	ETag string
}

// getVersionName returns a name such as "clang-assertions-trunk-20270109".
func (a archive) getVersionName() string {
	return strings.TrimSuffix(strings.TrimPrefix(a.Key, keyPrefix), keySuffix)
}

// listing is a page of S3's ListObjectsV2.
type listing struct {
	XMLName               xml.Name `xml:"ListBucketResult"`
	Contents              []archive
	NextContinuationToken string
}

// formatVersionPrefix returns the start of the name of each version of name. A date or the rest of a release number follows.
func formatVersionPrefix(name toolchain.PrebuiltName) string {
	compiler := map[toolchain.Family]string{toolchain.LLVM: "clang", toolchain.GCC: "gcc"}[name.Family]
	switch {
	case name.Major != "":
		return compiler + "-assertions-" + name.Major + "."
	case name.Family == toolchain.LLVM:
		return "clang-assertions-trunk-"
	case name.Architecture != "":
		return strings.Replace(name.Architecture, "aarch64", "arm64", 1) + "-gcc-trunk-"
	}
	return "gcc-trunk-"
}

// listArchives returns the archives of name, oldest first.
func (s Store) listArchives(ctx context.Context, name toolchain.PrebuiltName) ([]archive, error) {
	const maxPageCount = 20
	prefix := keyPrefix + formatVersionPrefix(name)
	// Forks, such as gcc-trunk-modules-DATE, share the prefix. The pattern also makes the name safe as a directory's.
	isVersion := regexp.MustCompile(`^` + regexp.QuoteMeta(prefix) + `(?:\d{8}|\d+\.\d+)` + regexp.QuoteMeta(keySuffix) + `$`).MatchString
	query := url.Values{"list-type": {"2"}, "prefix": {prefix}}
	var archives []archive
	for range maxPageCount {
		page, err := s.fetchListing(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("listing the archives at %s: %w", s.URL, err)
		}
		archives = append(archives, slices.DeleteFunc(page.Contents, func(a archive) bool { return !isVersion(a.Key) })...)
		if page.NextContinuationToken != "" {
			query.Set("continuation-token", page.NextContinuationToken)
			continue
		}
		if len(archives) == 0 {
			return nil, fmt.Errorf("%s has no archive named %s*%s", s.URL, prefix, keySuffix)
		}
		slices.SortFunc(archives, func(a, b archive) int { return toolchain.CompareVersionNames(a.Key, b.Key) })
		return archives, nil
	}
	return nil, fmt.Errorf("the listing of %s at %s exceeds %d pages", prefix, s.URL, maxPageCount)
}

func (s Store) fetchListing(ctx context.Context, query url.Values) (page listing, err error) {
	const maxPageBytes, timeout = 4 << 20, time.Minute
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := sendRequest(ctx, s.URL+"?"+query.Encode(), nil)
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return page, fmt.Errorf("the server answered %s", response.Status)
	}
	err = xml.NewDecoder(io.LimitReader(response.Body, maxPageBytes)).Decode(&page)
	return page, err
}

// sendRequest sends a GET request. header may be nil.
func sendRequest(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", "triagebot")
	return http.DefaultClient.Do(request)
}
