package release

// Objection is why a cluster, as it is now, would not take an object of a new revision.
type Objection struct {
	Object Object
	Cause  ObjectionCause
	// Message may quote values.
	Message string
	// Exists means that the object would be updated.
	Exists bool
	// ClusterWide means that its namespace, which is the release's, says nothing.
	ClusterWide bool
}

// ObjectionCause says what an Objection depends on, and so whether it will still stand at the addon's stage.
type ObjectionCause int

// The causes.
const (
	// Unanswered means that the API server neither took nor refused it.
	Unanswered ObjectionCause = iota
	// Invalid is the API server's own validation.
	Invalid
	// TooNew is a field or value that a later Kubernetes may know.
	TooNew
	// Denied is an admission webhook, a policy or a quota.
	Denied
	// Unserved is a kind that the cluster does not serve.
	Unserved
	// Foreign is an object that exists and is not the release's.
	Foreign
	// StoredVersion is a CRD without a version in which objects may be stored.
	StoredVersion
)
