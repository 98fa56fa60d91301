// Package crdschema validates objects against Lockkeeper's CRDs without an API server.
package crdschema

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/config/crd"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// Mistake is a fault of one field.
type Mistake struct{ Field, Message string }

// Schema validates one kind with the API server's own code, in the API server's order.
type Schema struct {
	namespaced bool
	structure  *structural.Structural
	openAPI    validation.SchemaValidator
	// rules is compiled on first use, since most runs meet few of the kinds.
	rules func() *cel.Validator
}

// schemas are by kind. They are built in, so only a bug can keep them from loading.
var schemas = sync.OnceValue(func() map[string]*Schema {
	loaded, err := loadSchemas()
	if err != nil {
		panic(err)
	}
	return loaded
})

// Of returns the schema of a kind, or nil if it is not one of Lockkeeper's.
func Of(kind string) *Schema { return schemas()[kind] }

// Kinds returns those that have a schema, in order.
func Kinds() []string { return slices.Sorted(maps.Keys(schemas())) }

func loadSchemas() (map[string]*Schema, error) {
	files, err := fs.Glob(crd.Files, "bases/*.yaml")
	if err != nil {
		return nil, err
	}
	schemas := map[string]*Schema{}
	for _, file := range files {
		data, err := crd.Files.ReadFile(file)
		if err != nil {
			return nil, err
		}
		var definition apiextensionsv1.CustomResourceDefinition
		if err = yaml.Unmarshal(data, &definition); err == nil {
			schemas[definition.Spec.Names.Kind], err = newSchema(&definition)
		}
		if err != nil {
			return nil, fmt.Errorf("the built-in %s: %w", file, err)
		}
	}
	return schemas, nil
}

func newSchema(definition *apiextensionsv1.CustomResourceDefinition) (*Schema, error) {
	var props apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil)
	if err != nil {
		return nil, err
	}
	s := &Schema{namespaced: definition.Spec.Scope == apiextensionsv1.NamespaceScoped}
	if s.structure, err = structural.NewStructural(&props); err != nil {
		return nil, err
	}
	s.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s.structure, true, celconfig.PerCallLimit) })
	s.openAPI, _, err = validation.NewSchemaValidator(&props)
	return s, err
}

// Validate prunes and defaults the object in place. sound means that it has the shape that further checks rely on.
func (s *Schema) Validate(ctx context.Context, object map[string]any) (mistakes []Mistake, sound bool) {
	metadata, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return []Mistake{{"metadata", strings.TrimPrefix(err.Error(), "json: ")}}, false
	}
	unknown = append(unknown, pruning.PruneWithOptions(object, s.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	for _, path := range unknown {
		mistakes = append(mistakes, Mistake{path, "unknown field"})
	}
	// A create drops the status once it is decoded, so an object that was saved from a cluster is not judged by it.
	delete(object, "status")
	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.structure)
	defaulting.Default(object, s.structure)

	errs := slices.Concat(s.validateMetadata(metadata, object),
		validation.ValidateCustomResource(nil, object, s.openAPI), listtype.ValidateListSetsAndMaps(nil, s.structure, object))
	sound = !slices.ContainsFunc(errs, func(err *field.Error) bool {
		return slices.Contains([]field.ErrorType{
			field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
		}, err.Type)
	})
	if sound {
		broken, _ := s.rules().Validate(ctx, nil, s.structure, object, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	for _, err := range errs {
		// A value of the wrong type fails its other tests too.
		mistyped := slices.ContainsFunc(errs, func(e *field.Error) bool { return e.Field == err.Field && e.Type == field.ErrorTypeTypeInvalid })
		if !mistyped || err.Type == field.ErrorTypeTypeInvalid {
			mistakes = append(mistakes, reword(err))
		}
	}
	return mistakes, sound
}

func (s *Schema) validateMetadata(metadata *metav1.ObjectMeta, object map[string]any) field.ErrorList {
	if metadata == nil {
		metadata = &metav1.ObjectMeta{}
	}
	// These are filled in on the way to validation.
	if metadata.Name == "" && metadata.GenerateName != "" {
		metadata.Name = metadata.GenerateName + "xxxxx"
		object["metadata"] = map[string]any{"name": metadata.Name}
	}
	if !s.namespaced {
		metadata.Namespace = ""
	} else if metadata.Namespace == "" {
		metadata.Namespace = metav1.NamespaceDefault
	}
	return apivalidation.ValidateObjectMeta(metadata, s.namespaced, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
}

// reword drops what the API server's wording repeats, and adds the cure for YAML's best-known trap.
func reword(err *field.Error) Mistake {
	path := strings.TrimPrefix(err.Field, "<nil>")
	if _, rest, found := strings.Cut(err.Detail, " in body "); found {
		err.Detail = rest
	}
	switch value := err.BadValue.(type) {
	case map[string]any, []any:
		return Mistake{path, err.Detail}
	case string:
		// A pipeline's log is no place for the credentials in a URL.
		if strings.Contains(value, "://") && text.Stable(value) != value {
			return Mistake{path, err.Detail}
		}
	}
	if err.Type != field.ErrorTypeTypeInvalid {
		return Mistake{path, err.ErrorBody()}
	}
	if strings.HasPrefix(err.Detail, "must be of type string") && !slices.Contains([]any{"object", "array", "null"}, err.BadValue) {
		return Mistake{path, fmt.Sprintf("must be a string, and YAML reads this as %v: put it in quotes", err.BadValue)}
	}
	return Mistake{path, err.Detail}
}
