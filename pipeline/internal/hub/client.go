package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	describeTimeout = 10 * time.Second
	maxRedirects    = 10
)

var errUnreachable = errors.New("the Hub cannot be reached")

type client struct {
	endpoint *url.URL
	token    string
}

func newClient() (*client, error) {
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || endpoint.Host == "" {
		return nil, errors.New("HF_ENDPOINT is not a URL\n  fix: write it as in https://huggingface.co")
	}
	saved, _ := os.ReadFile(expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home(), "token")))) // most models need none
	return &client{endpoint, strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), string(saved)))}, nil
}

func (c *client) address(id, revision, name string) string {
	address := c.endpoint.String() + "/" + id + "/resolve/" + url.PathEscape(revision)
	for part := range strings.SplitSeq(name, "/") {
		address += "/" + url.PathEscape(part)
	}
	return address
}

// do sends a request. A HEAD stops at a redirect that already describes the file.
func (c *client) do(ctx context.Context, method, address string, from int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "trident")
	request.Header.Set("Accept-Encoding", "identity") // so that sizes and ranges are the file's own
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if from > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	redirect := func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != c.endpoint.Scheme || next.URL.Host != c.endpoint.Host { // net/http would trust a subdomain, or another port
			next.Header.Del("Authorization")
		}
		described := next.Response.Header.Get("X-Repo-Commit") != "" && cmp.Or(next.Response.Header.Get("X-Linked-Etag"), next.Response.Header.Get("Etag")) != ""
		if len(via) > maxRedirects || method == http.MethodHead && described {
			return http.ErrUseLastResponse
		}
		return nil
	}
	response, err := (&http.Client{CheckRedirect: redirect}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // whose URL may be a signed one
		return nil, fmt.Errorf("%w: %w\n  fix: check the network and HF_ENDPOINT, or give a folder", errUnreachable, failure.Err)
	}
	return response, err
}

// A description is what the Hub says of a file.
type description struct {
	commit, etag string
	size         int64 // or -1
	surelyAbsent bool  // the Hub itself says that this commit lacks it, which a mirror's 404 does not
}

func (c *client) describe(ctx context.Context, id, revision, name string) (description, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	response, err := c.do(ctx, http.MethodHead, c.address(id, revision, name), 0)
	if err != nil {
		return description{}, err
	}
	defer func() { _ = response.Body.Close() }()
	header := response.Header
	about := description{
		commit: header.Get("X-Repo-Commit"), size: -1, surelyAbsent: header.Get("X-Error-Code") == "EntryNotFound",
		etag: strings.Trim(strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag")), "W/"), `"`),
	}
	if size, err := strconv.ParseInt(header.Get("X-Linked-Size"), 10, 64); err == nil {
		about.size = size
	} else if response.StatusCode == http.StatusOK {
		about.size = response.ContentLength
	}
	if response.StatusCode >= http.StatusBadRequest {
		return about, c.refusal(response.StatusCode)
	}
	return about, nil
}

func (c *client) refusal(status int) error {
	switch {
	case status == http.StatusNotFound:
		return fs.ErrNotExist
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%s refused it with status %d: the model does not exist, or is private or gated\n  fix: check the name or the folder's path, or set HF_TOKEN to a token that has access", c.endpoint.Host, status)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return fmt.Errorf("%w: it answers with status %d\n  fix: try again later", errUnreachable, status)
	}
	return fmt.Errorf("%s answered with status %d", c.endpoint.Host, status)
}
