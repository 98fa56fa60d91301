package v1alpha1

// MigrationRecord is what is known of a Kamaji tenant's latest move to another DataStore.
// It keeps the evidence that the new store loses when its history is compacted.
type MigrationRecord struct {
	// id tells this migration from others between the same stores.
	ID string `json:"id"`

	// from is the DataStore that the tenant left.
	From string `json:"from"`

	// to is the DataStore that it uses.
	To string `json:"to"`

	// verified means that both stores were compared, and no fault was found or is left.
	// +optional
	Verified bool `json:"verified,omitempty"`

	// settled means that nothing is left to watch for, so the stores are not asked until the next gate.
	// +optional
	Settled bool `json:"settled,omitempty"`

	// lostKeys are keys that the copy left behind and the new store still lacks, without the tenant's prefix.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	LostKeys []string `json:"lostKeys,omitempty"`

	// exact means that no other key than those of lostKeys was lost.
	// +optional
	Exact bool `json:"exact,omitempty"`

	// recreatedKeys are some objects that show the new store to have another cluster.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=3
	RecreatedKeys []string `json:"recreatedKeys,omitempty"`

	// revivedKeys are some deleted objects that the migration brought back.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=3
	RevivedKeys []string `json:"revivedKeys,omitempty"`

	// rolledBackKeys are some objects of which the new store has an older version.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=3
	RolledBackKeys []string `json:"rolledBackKeys,omitempty"`

	// earlierLosses are those of the migrations before this one that have been neither restored nor accepted.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=4
	EarlierLosses []MigrationLoss `json:"earlierLosses,omitempty"`
}

// MigrationLoss is what a migration left behind in a store.
type MigrationLoss struct {
	// from is the DataStore that has the keys.
	From string `json:"from"`

	// to is the DataStore that they did not reach.
	To string `json:"to"`

	// lostKeys are without the tenant's prefix.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	LostKeys []string `json:"lostKeys"`
}
