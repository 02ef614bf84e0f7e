/* Turns a path into the name that the program's author would use. */
#pragma once

#include "explain/holders/paths.h"
#include "model/explanation.h"

/*
 * Sets the holder's name, function, class and file. Returns whether the user wrote that name: it
 * starts in their code, and goes through no library's private attribute. With `whole_object` it
 * stops before such an attribute, so that a DataFrame is named and not the array inside it.
 */
bool names_give(struct python *python, const struct paths *paths, const struct path *path,
                bool whole_object, struct holder *holder);

/* Names it `self` and then the step, in that class. */
void names_give_in_class(struct python *python, const struct python_type *class,
                         const struct reference *step, struct holder *holder);

/* Names it by a reference that is a function's variable. Returns whether that is the user's. */
bool names_give_variable(struct python *python, const struct reference *variable,
                         struct holder *holder);
