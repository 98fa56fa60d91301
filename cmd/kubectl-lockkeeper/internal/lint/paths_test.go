package lint

import "testing"

func TestTargetPaths(t *testing.T) {
	const refused = "valuesFrom[1].targetPath"
	for path, field := range map[string]string{`a.b`: "", `a\.b\[0]`: "", `env[0].value`: refused, `a..b`: refused, `a.`: refused, `a\`: refused} {
		expectInBothKinds(t, "chart: {repository: 'https://127.0.0.1', name: a}, valuesFrom: [{kind: Secret, name: a}, {kind: Secret, name: b, key: k, targetPath: '"+path+"'}]", field)
	}
}
