package fetch

import (
	"bytes"
	"io"
	"net/http"
	"path"
)

// Files gives a library that downloads by itself the mirrors, retries and limits of every other download.
type Files struct{ Client *Client }

// RoundTrip answers any request with the file at its address.
func (f Files) RoundTrip(request *http.Request) (*http.Response, error) {
	content, err := f.Client.File(request.Context(), request.URL.String())
	if err != nil {
		return nil, err
	}
	kind := map[string]string{".json": "application/json", ".zip": "application/zip"}[path.Ext(request.URL.Path)]
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {kind}},
		ContentLength: int64(len(content)), Body: io.NopCloser(bytes.NewReader(content))}, nil
}
