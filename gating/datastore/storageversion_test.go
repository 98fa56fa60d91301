package datastore

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

func TestEndlessListOfMigrationsIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"metadata": {"continue": "more"}, "items": [%s{}]}`, strings.Repeat("{},", 999))
	}))
	defer server.Close()
	api := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient()
	NewWithT(t).Expect(listVersion(t.Context(), api, storageVersionGroups[0], "v1")).Error().To(MatchError(ContainSubstring("limit of 5000")))
}
