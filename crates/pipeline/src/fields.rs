//! Stores a value under a nested type by the names of its fields, where a cast would go by their
//! positions.

use arrow::datatypes::{DataType, FieldRef, Fields};
use atoll_ir::{Dialect, Op, Scalar, SqlError};
use atoll_scalar::{apply, type_name};
use atoll_statements::same_name;

type Result<T> = std::result::Result<T, SqlError>;

/// How the fields of a struct find their places, at any depth. A place that none takes is NULL.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Matching {
    /// Each goes to the place of its name. One that was given no name, as in `struct(1, 2)`, goes
    /// by position.
    Names,
    /// Also, a struct of as many fields goes by position if none of its names says otherwise.
    NamesOrPositions,
}

impl Matching {
    pub(crate) fn cast(self, value: Scalar, to: &DataType) -> Result<Scalar> {
        self.convert(value, to, 0)
    }

    /// `parameters` counts those of the lambdas around the value.
    fn convert(self, value: Scalar, to: &DataType, parameters: usize) -> Result<Scalar> {
        let from = value.data_type();
        // A cast is faster, and is what the stored plans of such queries hold.
        if self.agrees_with_positions(&from, to) {
            return cast(value, to);
        }
        // The lambda that converts one of a collection's parts: its element, its key or its value.
        let lambda = |collection: &DataType, converted: usize| -> Result<Scalar> {
            let parameter = |(part, number)| Scalar::call(Op::Parameter(number), Vec::new(), part);
            let mut args: Vec<_> =
                parts(collection).into_iter().zip(parameters..).map(parameter).collect();
            let to = parts(to).swap_remove(converted);
            args.push(self.convert(args[converted].clone(), &to, parameters + args.len())?);
            Ok(Scalar::call(Op::Lambda, args, to))
        };
        match (&from, to) {
            (DataType::Struct(own), DataType::Struct(places)) => {
                let sources = self.sources(own, places)?;
                let field = |(place, source): (&FieldRef, Option<usize>)| {
                    let Some(position) = source else { return Ok(Scalar::null(place.data_type())) };
                    let field = Scalar::call(
                        Op::Field(position),
                        vec![value.clone()],
                        own[position].data_type().clone(),
                    );
                    self.convert(field, place.data_type(), parameters)
                };
                let fields = places.iter().zip(sources).map(field).collect::<Result<_>>()?;
                Ok(value
                    .is_null()
                    .choose(Scalar::null(to), Scalar::call(Op::Struct, fields, to.clone())))
            }
            (DataType::List(_), _) => apply("transform", vec![value, lambda(&from, 0)?]),
            _ => {
                let mut map = value;
                for (part, function) in
                    ["transform_keys", "transform_values"].into_iter().enumerate()
                {
                    if parts(&from)[part] != parts(to)[part] {
                        let lambda = lambda(&map.data_type(), part)?;
                        map = apply(function, vec![map, lambda])?;
                    }
                }
                Ok(map)
            }
        }
    }

    /// Whether a cast puts every field where this would.
    fn agrees_with_positions(self, from: &DataType, to: &DataType) -> bool {
        let is_in_order = match (from, to) {
            (DataType::Struct(own), DataType::Struct(places)) => self
                .sources(own, places)
                .is_ok_and(|sources| sources.into_iter().eq((0..own.len()).map(Some))),
            (DataType::List(_), DataType::List(_)) | (DataType::Map(..), DataType::Map(..)) => true,
            _ => return true,
        };
        is_in_order
            && parts(from)
                .iter()
                .zip(parts(to))
                .all(|(from, to)| self.agrees_with_positions(from, &to))
    }

    /// For each place, the position of the field that fills it.
    fn sources(self, own: &Fields, places: &Fields) -> Result<Vec<Option<usize>>> {
        let named = |field: &FieldRef| {
            places.iter().position(|place| same_name(place.name(), field.name()))
        };
        let may_go_by_position = own.len() == places.len()
            && own.iter().enumerate().all(|(position, field)| match named(field) {
                Some(place) => place == position,
                None => {
                    self == Self::NamesOrPositions
                        || *field.name() == format!("col{}", position + 1)
                }
            });
        if may_go_by_position {
            return Ok((0..own.len()).map(Some).collect());
        }
        let mut sources = vec![None; places.len()];
        for (position, field) in own.iter().enumerate() {
            let name = field.name();
            let Some(place) = named(field) else {
                let to = type_name(&DataType::Struct(places.clone()), Dialect::Spark);
                let error = SqlError::new(format!("{to} has no field `{name}`")).with_help(
                    "fields match by name here; CAST the value to match them by position",
                );
                return Err(error.suggesting(name, places.iter().map(|place| place.name())));
            };
            if sources[place].replace(position).is_some() {
                return Err(SqlError::new(format!("the value has two fields named `{name}`")));
            }
        }
        Ok(sources)
    }
}

/// The types directly within a nested one: a struct's fields, an array's element, or a map's key
/// and value.
pub(crate) fn parts(data_type: &DataType) -> Vec<DataType> {
    match data_type {
        DataType::Struct(fields) => fields.iter().map(|field| field.data_type().clone()).collect(),
        DataType::List(element) => vec![element.data_type().clone()],
        DataType::Map(entry, _) => parts(entry.data_type()),
        _ => Vec::new(),
    }
}

pub(crate) fn cast(value: Scalar, to: &DataType) -> Result<Scalar> {
    atoll_scalar::cast(Op::Cast, value, to)
}
