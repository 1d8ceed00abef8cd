package witness

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// etcd is reached through its JSON gateway, which spares the lab a gRPC client.
type etcd struct {
	ctx context.Context
	url string
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// everyKey is the range from the byte 0 on.
const everyKey = `"key": "AA==", "range_end": "AA=="`

func (e etcd) post(path, body string, read func(*json.Decoder) error) error {
	request, err := http.NewRequestWithContext(e.ctx, http.MethodPost, e.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answered %s to %s", response.Status, path)
	}
	return read(json.NewDecoder(response.Body))
}

func (e etcd) revision() (int64, error) {
	var answer struct {
		Header struct {
			Revision int64 `json:",string"`
		}
	}
	err := e.post("/v3/kv/range", `{"key": "AA=="}`, func(d *json.Decoder) error { return d.Decode(&answer) })
	return answer.Header.Revision, err
}

// watch calls each for every write, with no value for a removal. It ends only with an error.
func (e etcd) watch(each func(key string, value []byte, revision int64)) error {
	return e.post("/v3/watch", `{"create_request": {`+everyKey+`, "start_revision": 1}}`, func(d *json.Decoder) error {
		for {
			var message struct {
				Error  json.RawMessage
				Result struct {
					Canceled bool
					Events   []struct {
						KV struct {
							Key, Value []byte
							Revision   int64 `json:"mod_revision,string"`
						}
					}
				}
			}
			if err := d.Decode(&message); err != nil {
				return err
			}
			if message.Error != nil || message.Result.Canceled {
				return fmt.Errorf("etcd ended the watch: %s", message.Error)
			}
			for _, event := range message.Result.Events {
				each(string(event.KV.Key), event.KV.Value, event.KV.Revision)
			}
		}
	})
}
